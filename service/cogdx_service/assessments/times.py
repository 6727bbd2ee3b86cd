"""Schedules, and times as clients write them. All are returned as seconds since 1970."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from cogdx.common.errors import InputError
from cogdx.common.types import Json

_zones = cache(available_timezones)

MOST_AHEAD = timedelta(days=1)
"""How far ahead an answer may be dated, which allows for a wrong clock or time zone."""


def zone_of(schedule: Json | None) -> tzinfo:
    if not schedule:
        return UTC
    if (name := schedule["timezone"]) not in _zones():
        raise InputError(f"{name!r:.80} is not a time zone. Give one such as 'Europe/Vienna'.", "schedule.timezone")
    return ZoneInfo(name)


def next_run(schedule: Json | None, after: float) -> float | None:
    """The schedule's first time after `after`.

    As in Debian's cron, a fixed time that the clocks skip comes as they jump, and one that they repeat comes once.
    """
    if not schedule:
        return None
    cron, start = schedule["cron"], datetime.fromtimestamp(after, zone_of(schedule))
    try:
        # cronsim also takes a field of seconds, but then it does not allow for the clocks changing.
        if len(cron.split()) != 5:
            raise CronSimError("It needs five fields")
        # From within a repeated hour, cronsim first offers times of that hour's first pass.
        return next(moment for run in CronSim(cron, start) if (moment := run.timestamp()) > after)
    except (CronSimError, StopIteration, ValueError) as error:
        raise InputError(
            f"schedule.cron is {cron!r}: {str(error) or 'It never comes'}. Write minute, hour, day, month and weekday, "
            "as in '0 2 * * *'.",
            "schedule.cron",
        ) from None


def parse(text: str, zone: tzinfo, field: str, end_of_day: bool = False) -> float:
    """An ISO 8601 date or time. One with no offset is in `zone`."""
    try:
        if len(text) <= len("2026-03-02"):
            found = datetime.combine(date.fromisoformat(text) + timedelta(days=end_of_day), time())
        else:
            found = datetime.fromisoformat(text.upper())
        seconds = found.replace(tzinfo=found.tzinfo or zone).timestamp()
        # East of Greenwich, 1970 began a few hours before 0, and an export writes such a time in UTC.
        if seconds > -86_400 and found.year < 9000:
            return seconds
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{field} is {text!r:.80}. Write a time since 1970, as 2026-03-02 or 2026-03-02T09:30:00Z.", field)


def of_answer(text: str, zone: tzinfo) -> float:
    """An `answered_at`. One that is far ahead is refused, since it would beat every answer until then."""
    if (seconds := parse(text, zone, "answered_at")) > (datetime.now(UTC) + MOST_AHEAD).timestamp():
        detail = f"answered_at is {text!r:.80}, which is more than a day ahead. Correct it, or the sender's clock."
        raise InputError(detail, "answered_at")
    return seconds
