"""The report of a test for differential item functioning."""

from cogdx.common.display import count, listing, p_value, percent
from cogdx.common.types import Json
from cogdx.reports import plots
from cogdx.reports.blocks import Column, Columns, Details, Finding, Page, Plot, Section, Table, warnings_of

MOST_PLOTTED = 40
"""Differences: those of the items with the smallest p-values."""


def page(result: Json) -> Page:
    items = sorted(result["items"], key=lambda item: 2 if item["p"] is None else item["p"])
    differences = [
        {"item": item["name"], "flagged": item["flagged"], **d} for item in items for d in item["differences"]
    ]
    columns: Columns = [
        Column("name", "Item"),
        "attributes",
        Column("effect", tone=lambda item: "bad" if _matters(item) else None),
        "size",
        Column("uniform", "p, uniform", lambda test: p_value(test["p"])),
        Column("nonuniform", "p, nonuniform", lambda test: p_value(test["p"])),
        Column("p", show=p_value),
        Column("adjusted_p", "Corrected p", p_value, lambda item: "caution" if item["flagged"] else None),
    ]
    meaning = (
        "The effect is the mean gap between groups at equal mastery, as a share of the top score. Chance alone makes "
        "it large in a small group, so read it only for items whose corrected p is small."
    )
    blocks = [
        *_findings(result, items),
        warnings_of(result),
        Section(
            "Items",
            _plot(result, differences[:MOST_PLOTTED]) if differences else None,
            Table(items, columns, meaning),
            Details(f"Differences from group {result['reference']}", Table(differences)),
        ),
        Section("Mastery by group", _groups(result["groups"])),
    ]
    sizes = count(result["persons"], "person"), count(len(items), "item"), count(len(result["groups"]), "group")
    return Page("Differential item functioning", " · ".join(sizes), blocks)


def _matters(item: Json) -> bool:
    return item["flagged"] and item["size"] != "negligible"


def _findings(result: Json, items: list[Json]) -> list[Finding]:
    serious = [item["name"] for item in items if _matters(item)]
    slight = [item["name"] for item in items if item["flagged"] and not _matters(item)]
    found = []
    if serious:
        text = f"Persons of equal mastery score differently by group on {listing(serious, 12)}. Review the content."
        found.append(Finding(text, "bad", f"{count(len(serious), 'item')} may be unfair."))
    if slight:
        lead = f"On {count(len(slight), 'item')} the difference is real but negligible."
        found.append(Finding(f"See {listing(slight, 12)}.", "caution", lead))
    if all(item["p"] is None for item in items):
        return [Finding("The groups have too few answers in common.", "caution", "No item could be tested.")]
    text = f"No test is significant at {result['alpha']:g}, corrected for the number of items."
    return found or [Finding(text, "good", "No item was found to treat the groups differently.")]


def _plot(result: Json, differences: list[Json]) -> Plot:
    caption = (
        f"Mean score less that of group {result['reference']} at equal mastery, with 95% intervals; flagged items are "
        f"red. A difference that changes sign between profiles may cancel here. At most {MOST_PLOTTED} are shown."
    )
    with plots.drawing(caption, 0.8 + plots.ROW * len(differences)) as made:
        axes = made.figure.subplots()
        axes.axvline(0, color=plots.MUTED, linewidth=1)
        for flagged, colour in ((False, plots.BLUE), (True, plots.RED)):
            own = [
                (d["signed"], row, 1.96 * d["signed_se"])
                for row, d in enumerate(differences)
                if d["flagged"] == flagged
            ]
            if own:
                values, rows, errors = zip(*own, strict=True)
                axes.errorbar(values, rows, xerr=errors, fmt="o", ms=4, color=colour)
        # No difference passes 1, but a tiny group's interval can, and would squeeze the rest into a line.
        left, right = axes.get_xlim()
        axes.set_xlim(max(left, -1.05), min(right, 1.05))
        plots.label_rows(axes, [f"{each['item']} ({each['group']})" for each in differences], 40)
        axes.set_xlabel("Difference, as a share of the top score")
    return made.plot


def _groups(groups: list[Json]) -> Table:
    names = list(groups[0]["mastery"])
    rows = [
        {
            "name": each["name"],
            "share": each["share"],
            "items": label,
            **{f"of {name}": each[key][name] for name in names},
        }
        for key, label in (("mastery", "all shared"), ("purified_mastery", "the worst not shared"))
        for each in groups
        if each[key]
    ]
    columns = [Column("name", "Group"), Column("share", "Share of persons", percent), Column("items")]
    return Table(rows, [*columns, *(Column(f"of {name}", name, percent) for name in names)])
