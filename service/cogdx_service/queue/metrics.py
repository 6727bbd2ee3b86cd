"""The whole service's figures, for Prometheus."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from cogdx_service.queue.tallies import BOUNDS
from cogdx_service.store import database
from cogdx_service.store.jobs import FINAL, UNFINISHED
from cogdx_service.store.tables import jobs, tallies


class Metrics(Collector):
    """Read from the database, so every API process gives the same figures."""

    def __init__(self, kinds: Iterable[str]) -> None:
        self._kinds = kinds

    def collect(self) -> Iterator[Metric]:
        yield from self._queue()
        yield from self._finished()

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

    def _finished(self) -> Iterator[Metric]:
        rows = database.query(select(tallies)).all()
        finished = CounterMetricFamily("cogdx_jobs_finished", "Jobs that ended.", labels=["kind", "status"])
        lost = CounterMetricFamily("cogdx_attempts_lost", "Attempts whose worker died.", labels=["kind"])
        seconds = HistogramMetricFamily("cogdx_job_seconds", "Time from start to success.", labels=["kind"])
        for kind in self._kinds:
            of = {event: [row for row in rows if (row.kind, row.event) == (kind, event)] for event in (*FINAL, "lost")}
            for status in FINAL:
                finished.add_metric([kind, status], sum(row.times for row in of[status]))
            lost.add_metric([kind], sum(row.times for row in of["lost"]))
            times = {row.bucket: row.times for row in of["succeeded"]}
            up_to = accumulate(times.get(bucket, 0) for bucket in range(len(BOUNDS) + 1))
            buckets = list(zip([*map(str, BOUNDS), "+Inf"], up_to, strict=True))
            seconds.add_metric([kind], buckets, sum(row.seconds for row in of["succeeded"]))
        yield from (finished, lost, seconds)
