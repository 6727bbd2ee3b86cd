"""A job kind that does as it is told: sleeps, hangs, fails, kills its worker, or fans out into parts that do."""

import os
import signal
import threading
import time

from marshmallow import Schema, fields

from cogdx import InputError
from cogdx.common import threads
from cogdx.common.records import Record
from cogdx.jobs import in_process
from cogdx.jobs.kind import Fanout, Kind, Outcome, Request
from cogdx.jobs.kinds import fit


class Step(Schema):
    seconds = fields.Float()
    hang = fields.Boolean()
    """Sleep without ever reporting progress, as compiled code would."""
    end = fields.String()
    """"refuse", "raise", "die", "fit" or "sample"."""
    result_bytes = fields.Integer()


class ProbeRequest(Step):
    parts = fields.List(fields.Nested(Step))
    memory = fields.Integer()


class ProbeResult(Record):
    """Tests read the other fields from the job's JSON."""

    pid: int | None = None


def act(step, progress):
    deadline = time.monotonic() + step.get("seconds", 0)
    while (left := deadline - time.monotonic()) > 0:
        if not step.get("hang"):
            progress({"stage": "sleeping", "done": round(step["seconds"] - left, 1), "total": step["seconds"]})
        time.sleep(min(left, 0.02))
    match step.get("end"):
        case "refuse":
            raise InputError("Item 'i9' is wrong. Mend it.", "q_matrix")
        case "raise":
            raise ZeroDivisionError("secret-person")
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "fit":
            return in_process.run(fit.KIND, fit.KIND.example).outcome
        case "sample":
            sample = fit.prepare(fit.KIND.example, in_process.LocalSources()).sample
            return Outcome({}, sample=sample, files={"truth.csv": b"a,b\n1,2\n"})
    used = threads.spread(lambda _: time.sleep(0.002) or threading.get_ident(), range(2))
    padding = os.urandom(step.get("result_bytes", 0) // 2).hex()
    return Outcome({"pid": os.getpid(), "threaded": threading.get_ident() not in used, "padding": padding})


def run(request, progress):
    return Fanout(request.spec["parts"], {"shared": 7}) if "parts" in request.spec else act(request.spec, progress)


def merge(request, state, parts, progress):
    return Outcome({"state": state, "parts": [vars(part) for part in parts]})


KIND = Kind(
    name="probe",
    route="probes",
    summary="Do as told.",
    request=ProbeRequest,
    result=ProbeResult,
    example={"seconds": 0},
    prepare=lambda request, sources: Request(request, memory=request.get("memory", 0)),
    run=run,
    tables=lambda result: {"facts": [{"name": "=1+1", "value": 2}]},
    run_part=lambda request, state, part, progress: act(part, progress),
    merge=merge,
)
