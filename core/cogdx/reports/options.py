"""How a fit's page shows the options of multiple-choice items."""

from collections.abc import Sequence
from functools import partial

from cogdx.common.display import percent
from cogdx.common.types import Json
from cogdx.reports.blocks import Column, Details, Section, Table, Tone
from cogdx.statistics.fit_result import ItemReport, OptionReport

MOST_ITEMS, MOST_OPEN = 100, 6


def section(items: Sequence[ItemReport]) -> Section | None:
    listed = [(item, item.options) for item in items if item.options]
    if not listed:
        return None
    tables = [Section(item.name, _table(item, options)) for item, options in listed[:MOST_ITEMS]]
    return Section(
        "Which option draws whom",
        "Each row gives the chance of each option for persons with those of the item's attributes. The likeliest is "
        "marked. Beside an option's name are the attributes that the Q-matrix says lead to it. Elsewhere on this page "
        "these items count as right or wrong.",
        f"The table options has all {len(listed):,} items." if len(listed) > MOST_ITEMS else None,
        *(tables if len(tables) <= MOST_OPEN else [Details("Each item's options", *tables)]),
    )


def _table(item: ItemReport, options: Sequence[OptionReport]) -> Table:
    rows: list[Json] = [
        {
            "profile": profile,
            "has": _held(profile, item.attributes),
            **{f"option {place}": each.probabilities[profile] for place, each in enumerate(options)},
        }
        for profile in item.probabilities
    ]
    columns = [
        Column(f"option {place}", _title(each), percent, partial(_tone, each)) for place, each in enumerate(options)
    ]
    return Table(rows, [Column("has", "Has"), *columns])


def _held(profile: str, attributes: Sequence[str]) -> str:
    levels = zip(attributes, profile, strict=True)
    return ", ".join(name if at == "1" else f"{name} at {at}" for name, at in levels if at != "0") or "none"


def _title(option: OptionReport) -> str:
    note = "right" if option.is_right else ", ".join(option.attributes)
    return f"{option.option} ({note})" if note else option.option


def _tone(option: OptionReport, row: Json) -> Tone | None:
    return None if row["profile"] not in option.draws else "good" if option.is_right else "caution"
