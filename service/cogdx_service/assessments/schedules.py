"""An assessment's schedule: its time zone, and when it is next due, in seconds since 1970."""

from datetime import UTC, datetime, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from msgspec import Struct

from cogdx.common.errors import InputError

_zones = cache(available_timezones)


class Schedule(Struct, frozen=True):
    cron: str
    timezone: str


def zone_of(schedule: Schedule | None) -> tzinfo:
    if not schedule:
        return UTC
    if (name := schedule.timezone) not in _zones():
        raise InputError(f"{name!r:.80} is not a time zone. Give one such as 'Europe/Vienna'.", "schedule.timezone")
    return ZoneInfo(name)


def next_run(schedule: Schedule | None, after: float) -> float | None:
    """The schedule's first time after `after`.

    As in Debian's cron, a fixed time that the clocks skip comes as they jump, and one that they repeat comes once.
    """
    if not schedule:
        return None
    cron, start = schedule.cron, datetime.fromtimestamp(after, zone_of(schedule))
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
