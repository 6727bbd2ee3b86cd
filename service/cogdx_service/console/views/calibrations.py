"""An assessment's calibrations: why one was held, promoting and rolling back, and starting a run."""

from flask import Blueprint, flash, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from cogdx.jobs.recalibration.results import CalibrationReport
from cogdx_service.assessments import answers, assessments, numbered, runs
from cogdx_service.http import access
from cogdx_service.store import database, job_labels, jobs
from cogdx_service.store.job_labels import Label

blueprint = Blueprint("calibrations", __name__, url_prefix="/assessments/<name>/calibrations")

PAGE = 20
_NUMBER = "<int(min=1, max=2147483647):number>"


@blueprint.get("")
@blueprint.get(f"/before/{_NUMBER}")
def index(name: str, number: int | None = None) -> str:
    assessment = assessments.get(access.tenant(), name)
    found = numbered.newest(assessment, PAGE, before=number)
    return render_template(
        "calibrations.html",
        test=assessment,
        attempts=answers.count(assessment),
        calibrations=found,
        older=url_for(".index", name=name, number=found[-1].calibration)
        if found and found[-1].calibration > 1
        else None,
    )


@blueprint.get(f"/{_NUMBER}")
def show(name: str, number: int) -> str:
    assessment = assessments.get(access.tenant(), name)
    row = numbered.find(assessment, number)
    summary, report = numbered.show(name, row, assessment.live), CalibrationReport.from_dict(row.report)
    return render_template("calibration.html", test=assessment, calibration=summary, report=report)


@blueprint.post(f"/{_NUMBER}/live")
def put_live(name: str, number: int) -> ResponseReturnValue:
    numbered.put_live(access.tenant(), name, number, None)
    flash(f"Calibration {number} is now in use.", "good")
    return redirect(url_for(".index", name=name), 303)


@blueprint.post("")
def run(name: str) -> ResponseReturnValue:
    tenant, id = access.tenant(), database.new_id()
    jobs.check_queue_limit(tenant)
    with database.write() as connection:
        runs.start(connection, id, tenant, name, {"request_id": g.request_id})
        job_labels.save(connection, id, tenant, Label(name))
    return redirect(url_for("work.show", id=id), 303)
