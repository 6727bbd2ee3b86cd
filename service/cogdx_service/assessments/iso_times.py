"""Times as clients write them, in ISO 8601, read as seconds since 1970."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from cogdx.common.errors import InputError

MOST_AHEAD = timedelta(days=1)
"""How far ahead an answer may be dated, which allows for a wrong clock or time zone."""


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


def of_answer(text: str, zone: tzinfo, field: str = "answered_at") -> float:
    """When an answer was given."""
    check_not_ahead(seconds := parse(text, zone, field), f"{field} is {text!r:.80}", field)
    return seconds


def check_not_ahead(seconds: float, what: str, field: str) -> None:
    """Refuse an answer's time that is far ahead, since it would beat every answer until then."""
    if seconds > (datetime.now(UTC) + MOST_AHEAD).timestamp():
        raise InputError(f"{what}, which is more than a day ahead. Correct it, or the sender's clock.", field)
