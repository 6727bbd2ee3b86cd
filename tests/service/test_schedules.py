import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from cogdx_service.assessments.iso_times import parse
from cogdx_service.assessments.schedules import Schedule, next_run
from tests.service.platforms import Assessment, ok
from tests.service.server import until

VIENNA = ZoneInfo("Europe/Vienna")


def runs(cron, start, count):
    """Each asked for a moment after the one before, as a scheduler does."""
    found, at = [], datetime.fromisoformat(start).timestamp()
    for _ in range(count):
        at = next_run(Schedule(cron, VIENNA.key), at + 0.7)
        found.append(datetime.fromtimestamp(at, VIENNA).isoformat(timespec="minutes")[5:])
    return found


@pytest.mark.parametrize(
    ("cron", "start", "wanted"),
    [
        ("30 2 * * *", "2026-03-28T00:00+01:00", ["03-28T02:30+01:00", "03-29T03:00+02:00", "03-30T02:30+02:00"]),
        ("30 2 * * *", "2026-10-24T00:00+02:00", ["10-24T02:30+02:00", "10-25T02:30+02:00", "10-26T02:30+01:00"]),
        ("30 2 * * *", "2026-10-25T02:10+01:00", ["10-26T02:30+01:00"]),
        ("0 * * * *", "2026-10-25T01:30+02:00", ["10-25T02:00+02:00", "10-25T02:00+01:00", "10-25T03:00+01:00"]),
    ],
    ids=["skipped hour", "repeated hour", "from within the repeat", "hourly"],
)
def test_the_clocks_change(cron, start, wanted):
    assert runs(cron, start, len(wanted)) == wanted


def test_a_date_is_the_whole_day_in_the_zone():
    assert parse("2026-03-29", VIENNA, "to", end_of_day=True) - parse("2026-03-29", VIENNA, "from") == 23 * 3600
    assert parse("2026-03-29T01:00", VIENNA, "at") == parse("2026-03-29T00:00:00Z", VIENNA, "at")


def test_three_schedulers_make_up_a_week_with_one_run_and_then_skip(start):
    server = start()
    # Half a year away, so that only the test makes it due.
    schedule = {"cron": f"0 2 1 {(datetime.now().month + 5) % 12 + 1} *", "timezone": VIENNA.key}
    tests = [Assessment(server, schedule=schedule) for _ in range(5)]
    planned = tests[0].get()["next_run_at"]
    for test in tests:
        test.night(100)

    def fall_due():
        server.sql("UPDATE assessments SET next_run_at = :then", then=time.time() - 7 * 86_400)

    def all_are(status):
        return all((test.get()["last_run"] or {}).get("status") == status for test in tests)

    with server.sibling(server.home, ["scheduler"]), server.sibling(server.home, ["scheduler"]):
        fall_due()
        until(lambda: all_are("succeeded"))
        fall_due()
        until(lambda: all_are("skipped"))
    assert len(ok(server.get("/v1/jobs"))["jobs"]) == 5
    assert {(test.get()["live"], test.get()["next_run_at"]) for test in tests} == {(1, planned)}
    assert ok(tests[0].change(schedule=None))["next_run_at"] is None
