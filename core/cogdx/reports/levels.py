"""How pages show attributes that have levels."""

from collections.abc import Sequence

from cogdx.common.display import percent
from cogdx.common.types import Json
from cogdx.reports.blocks import Column, Section, Table
from cogdx.statistics.fit_result import AttributeReport
from cogdx.statistics.level_shares import LevelShare

Levels = Sequence[LevelShare]
MOST_BARS = 4
"""More would not fit across a page."""


def label(name: str) -> str:
    """A level that the user did not name is known by its digit, which alone would read as a count."""
    return f"level {name}" if name.isdecimal() else name


def labels(levels: Levels) -> list[str]:
    return [label(each.name) for each in levels]


def share_columns(scales: Sequence[Levels]) -> list[Column]:
    """The columns of `share_cells`: one for each level if the attributes name them alike, or else one for all."""
    longest = labels(max(scales, key=len))
    if all(labels(own) == longest[: len(own)] for own in scales):
        return [
            Column(f"at {digit}", name[:1].upper() + name[1:], percent, bar=len(longest) <= MOST_BARS)
            for digit, name in enumerate(longest)
        ]
    return [Column("shares", "Each level")]


def share_cells(levels: Levels, shares: Sequence[float]) -> Json:
    """One attribute's shares or probabilities of each level, as part of a table's row."""
    written = "; ".join(f"{name}: {percent(share)}" for name, share in zip(labels(levels), shares, strict=True))
    return {"shares": written, **{f"at {digit}": share for digit, share in enumerate(shares)}}


def section(attributes: Sequence[AttributeReport]) -> Section | None:
    """The population's share at each level."""
    if not attributes or not attributes[0].levels:
        return None
    rows = [
        {"attribute": each.name, **share_cells(each.levels, [at.share for at in each.levels])} for each in attributes
    ]
    columns = [Column("attribute"), *share_columns([each.levels for each in attributes])]
    return Section("Levels", Table(rows, columns, "The share of persons at each level. Mastery is the top one."))


def described(profile: str, attributes: Sequence[AttributeReport]) -> str:
    """A profile in words, such as "secure: add, carry; developing: borrow"."""
    by_level: dict[str, list[str]] = {}
    for digit, each in sorted(zip(map(int, profile), attributes, strict=True), key=lambda pair: -pair[0]):
        by_level.setdefault(label(each.levels[digit].name), []).append(each.name)
    if len(by_level) == 1:
        return f"all {next(iter(by_level))}"
    return "; ".join(f"{level}: {', '.join(names)}" for level, names in by_level.items())
