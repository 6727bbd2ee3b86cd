"""The whole service's figures, for Prometheus."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Row, exists, func, select

from cogdx_service.queue import request_tallies, tallies
from cogdx_service.store import database, tables
from cogdx_service.store.assessment_tables import numbered
from cogdx_service.store.jobs import FINAL, UNFINISHED
from cogdx_service.store.tables import jobs


class Metrics(Collector):
    """Read from the database, so every API process gives the same figures."""

    def __init__(self, kinds: Iterable[str]) -> None:
        self._kinds = kinds

    def collect(self) -> Iterator[Metric]:
        request_tallies.save_now()
        rows = database.query(select(tables.tallies).order_by(tables.tallies.c.kind)).all()
        yield from self._queue()
        yield from self._finished(rows)
        yield from _requests(rows)
        yield from _troubles(rows)

    def _queue(self) -> Iterator[Metric]:
        is_part = jobs.c.parent_id.is_not(None)
        by_status = select(is_part, jobs.c.status, func.count()).where(jobs.c.status.in_(UNFINISHED))
        counts = {(part, status): n for part, status, n in database.query(by_status.group_by(is_part, "status"))}
        oldest = database.query(select(database.now() - func.min(jobs.c.ready_at))).scalar()
        for name, part in (("jobs", False), ("parts", True)):
            for status in UNFINISHED:
                value = counts.get((part, status), 0)
                yield GaugeMetricFamily(f"cogdx_{name}_{status}", f"{name.title()} that are {status}.", value)
        yield GaugeMetricFamily("cogdx_queue_wait_seconds", "How long the oldest ready work has waited.", oldest or 0)

    def _finished(self, rows: Sequence[Row]) -> Iterator[Metric]:
        finished = CounterMetricFamily("cogdx_jobs_finished", "Jobs that ended.", labels=["kind", "status"])
        lost = CounterMetricFamily("cogdx_attempts_lost", "Attempts whose worker died.", labels=["kind"])
        seconds = HistogramMetricFamily("cogdx_job_seconds", "Time from start to success.", labels=["kind"])
        for kind in self._kinds:
            for status in FINAL:
                finished.add_metric([kind, status], _times(rows, kind, status))
            lost.add_metric([kind], _times(rows, kind, "lost"))
            _add_histogram(seconds, [kind], tallies.BOUNDS, _of(rows, kind, "succeeded"))
        yield from (finished, lost, seconds)


def _requests(rows: Sequence[Row]) -> Iterator[Metric]:
    labels = ["method", "route"]
    requests = CounterMetricFamily("cogdx_requests", "Requests that were answered.", labels=[*labels, "status"])
    seconds = HistogramMetricFamily("cogdx_request_seconds", "Time until the reply began.", labels=labels)
    for kind, group in groupby((row for row in rows if row.event.isdecimal()), attrgetter("kind")):
        own, route = list(group), kind.split(" ", 1)
        for status in sorted({row.event for row in own}):
            requests.add_metric([*route, status], _times(own, kind, status))
        _add_histogram(seconds, route, request_tallies.BOUNDS, own)
    yield from (requests, seconds)


def _troubles(rows: Sequence[Row]) -> Iterator[Metric]:
    for name, kind, event, meaning in (
        ("calibrations_held", "calibration", "held", "Calibrations that a gate held."),
        ("webhooks_failed", "webhook", "failed", "Attempts at delivery that failed."),
        ("webhooks_abandoned", "webhook", "abandoned", "Events that were given up."),
    ):
        yield CounterMetricFamily(f"cogdx_{name}", meaning, _times(rows, kind, event))
    later = numbered.alias()
    has_later = exists().where(later.c.assessment_id == numbered.c.assessment_id, later.c.number > numbered.c.number)
    held = database.query(select(func.count()).where(numbered.c.promoted_at.is_(None), ~has_later)).scalar_one()
    yield GaugeMetricFamily("cogdx_assessments_held", "Assessments whose latest calibration is held.", held)


def _of(rows: Sequence[Row], kind: str, event: str) -> list[Row]:
    return [row for row in rows if (row.kind, row.event) == (kind, event)]


def _times(rows: Sequence[Row], kind: str, event: str) -> int:
    return sum(row.times for row in _of(rows, kind, event))


def _add_histogram(family: HistogramMetricFamily, labels: list[str], bounds: Sequence[float], rows: list[Row]) -> None:
    up_to = [sum(row.times for row in rows if row.bucket <= bucket) for bucket in range(len(bounds) + 1)]
    buckets = list(zip([*map(str, bounds), "+Inf"], up_to, strict=True))
    family.add_metric(labels, buckets, sum(row.seconds for row in rows))
