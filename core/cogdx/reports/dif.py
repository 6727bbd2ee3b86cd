"""The report of a test for differential item functioning."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cogdx.common.display import count, p_value, percent
from cogdx.diagnostics.dif.dif_results import DifGroup, DifResult
from cogdx.reports import plots
from cogdx.reports.blocks import Column, Columns, Details, Finding, Page, Plot, Section, Table, Tone, warnings_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTTED = 40
"""How many differences are plotted: those of the items with the smallest p-values."""


def page(result: DifResult) -> Page:
    items = result.items_by_p
    serious = [item.name for item in items if item.flagged and item.size != "negligible"]
    differences = [
        {"item": item.name, "flagged": item.flagged, **each.to_dict()} for item in items for each in item.differences
    ]
    columns: Columns = [
        Column("name", "Item"),
        "attributes",
        Column("effect", tone=lambda row: "bad" if row["name"] in serious else None),
        "size",
        Column("uniform", "p, uniform", lambda test: p_value(test["p"])),
        Column("nonuniform", "p, nonuniform", lambda test: p_value(test["p"])),
        Column("p", show=p_value),
        Column("adjusted_p", "Corrected p", p_value, lambda row: "caution" if row["flagged"] else None),
        "detectable",
    ]
    meaning = (
        "The effect is the mean gap between groups at equal mastery and ability, as a share of the top score. Chance "
        "alone makes it large in a small group, so read it only for items whose corrected p is small. A gap of the "
        "detectable size would be flagged four times in five."
    )
    blocks = [
        _finding(result, serious),
        warnings_of(result),
        Section(
            "Items",
            _plot(result),
            Table(items, columns, meaning),
            Details(f"Differences from group {result.reference}", Table(differences)),
        ),
        Section("Mastery by group", _groups(result.groups)),
    ]
    sizes = count(result.persons, "person"), count(len(items), "item"), count(len(result.groups), "group")
    return Page("Differential item functioning", " · ".join(sizes), blocks)


def _finding(result: DifResult, serious: list[str]) -> Finding:
    unfair = f"{count(len(serious), 'item')} may be unfair."
    if not result.verdict:
        text = "This test did not match persons on ability, or judge whether the groups are large enough. Run it again."
        return Finding(text, "caution", unfair if serious else "")
    headlines: dict[str, tuple[Tone, str]] = {
        "differences": ("bad", unfair),
        "no_differences": ("good", "No item was found to be unfair."),
        "cannot_tell": ("caution", "These data cannot tell whether the items are fair."),
    }
    return Finding(" ".join(result.verdict.reasons), *headlines[result.verdict.level])


def _plot(result: DifResult) -> Plot | None:
    shown = [(item, each) for item in result.items_by_p for each in item.differences][:MAX_PLOTTED]
    groups = [each.group for _, each in shown]
    whose = f"Mean score of group {groups[0]}" if len(set(groups)) == 1 else "Each group's mean score"
    caption = (
        f"{whose} less that of group {result.reference} at equal mastery and ability, with 95% intervals; flagged "
        "items are red. A difference that changes sign between profiles may cancel here."
    )
    if len(shown) < sum(len(item.differences) for item in result.items_by_p):
        caption += f" The {MAX_PLOTTED} with the smallest p-values are shown."

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.axvline(0, color=plots.MUTED, linewidth=1)
        for row, (item, each) in enumerate(shown):
            colour = plots.RED if item.flagged else plots.BLUE
            axes.errorbar(each.signed, row, xerr=1.96 * each.signed_se, fmt="o", ms=4, color=colour)
        # No difference passes 1, but a tiny group's interval can, and would squeeze the rest into a line.
        left, right = axes.get_xlim()
        axes.set_xlim(max(left, -1.05), min(right, 1.05))
        plots.label_rows(axes, [item.name for item, _ in shown], 60, groups if len(set(groups)) > 1 else ())
        axes.set_xlabel("Difference, as a share of the top score", loc="right")

    return Plot("differences", caption, draw, height=0.8 + plots.ROW * len(shown), can_narrow=True) if shown else None


def _groups(groups: Sequence[DifGroup]) -> Table:
    rates = [(each, "all shared", each.mastery) for each in groups]
    rates += [(each, "the worst not shared", each.purified_mastery) for each in groups if each.purified_mastery]
    rows = [
        {"name": group.name, "share": group.share, "items": label, **{f"of {name}": own[name] for name in own}}
        for group, label, own in rates
    ]
    columns = [Column("name", "Group"), Column("share", "Share of persons", percent), Column("items")]
    return Table(rows, [*columns, *(Column(f"of {name}", name, percent) for name in groups[0].mastery)])
