"""A Q-matrix validation's report, with its mesa plots."""

from cogdx.common.display import count, listing, p_value, percent
from cogdx.common.types import Json
from cogdx.io.export import q_matrix_rows
from cogdx.reports import plots
from cogdx.reports.blocks import Column, Columns, Details, Finding, Page, Plot, Section, Table, warnings_of

MOST_PLOTS = 12
"""In each of the two sets: the changed q-vectors, and the weakest of those that stay."""
_MARKS: dict[str, Json] = {"stated": {"mfc": "none", "ms": 11}, "suggested": {"color": plots.ORANGE, "ms": 6}}


def page(result: Json) -> Page:
    vectors = result["q_vectors"]
    changed = [each for each in vectors if each["changed"]]
    kept = sorted((each for each in vectors if not each["changed"]), key=lambda each: each["stated_pvaf"])
    step = ["step"] if any((each["step"] or 1) > 1 for each in vectors) else []
    columns: Columns = [
        "item",
        *step,
        "stated",
        Column("suggested", tone=lambda row: "caution" if row["changed"] else None),
        Column("stated_pvaf", "PVAF as stated"),
        Column("suggested_pvaf", "PVAF as suggested"),
    ]
    tests = [
        {**each, **test, "advice": "add" if test["needed"] else "drop"}
        for each in changed
        for test in each["tests"]
        if (test["attribute"] in each["stated"]) != (test["attribute"] in each["suggested"])
    ]
    fits = [{"q_matrix": name, **figures} for name, figures in result["fit"].items()]
    blocks = [
        *_findings(result, changed),
        warnings_of(result),
        Section(
            "Suggested changes",
            Table(changed, columns, "PVAF is the share of a step's variance over profiles that a q-vector explains."),
            Table(
                tests,
                ["item", *step, "advice", "attribute", "statistic", "df", Column("p", show=p_value)],
                "Wald tests. A small p says that the attribute matters.",
            ),
            _mesas(result, sorted(changed, key=lambda each: each["stated_pvaf"]), bool(step)),
        ),
        Section("Fit", Table(fits if changed else fits[:1], [Column("q_matrix", "Q-matrix"), *list(fits[0])[1:]])),
        Section(
            "The q-vectors that stay", _mesas(result, kept, bool(step)), Details("Their PVAF", Table(kept, columns))
        ),
        Details("The suggested Q-matrix", Table(q_matrix_rows(result["suggested_q_matrix"])) if changed else None),
    ]
    subtitle = f"{count(result['persons'], 'person')} · {count(len(vectors), 'q-vector')}"
    return Page("Q-matrix validation", subtitle, blocks)


def _findings(result: Json, changed: list[Json]) -> list[Finding]:
    if not changed:
        return [Finding("No other q-vector is clearly better for any step.", "good", "The data support the Q-matrix.")]
    gain = result["fit"]["stated"]["bic"] - result["fit"]["suggested"]["bic"]
    names = listing(list(dict.fromkeys(each["item"] for each in changed)))
    return [
        Finding(
            f"That is {percent(len(changed) / len(result['q_vectors']))} of them, in {names}. Together they "
            f"{'lower' if gain > 0 else 'raise'} BIC by {abs(gain):,.1f}.",
            "caution",
            f"The data suggest changing {count(len(changed), 'q-vector')}.",
        ),
        Finding("Your Q-matrix has not been changed. Take a suggestion only if it makes sense of the item's content."),
    ]


def _mesas(result: Json, vectors: list[Json], graded: bool) -> Plot | None:
    if not vectors:
        return None
    shown, names = vectors[:MOST_PLOTS], result["q_matrix"]["attributes"]
    caption = (
        "Mesa plots: the best q-vector of each size. The right one usually lies where the curve turns flat. The "
        f"digits stand for {listing(names, len(names))}."
    )
    if len(shown) < len(vectors):
        caption += f" The {len(shown)} with the lowest PVAF as stated are shown."
    with plots.drawing(caption, 0.4 + (1.6 + 0.07 * len(names)) * -(-len(shown) // 4)) as made:
        key = {}
        for position, each in enumerate(shown, 1):
            title = plots.short(each["item"], 18) + (f", step {each['step']}" if graded and each["step"] else "")
            axes = made.figure.add_subplot(-(-len(shown) // 4), 4, position, title=title, ylim=(0, 1.06))
            points = each["mesa"]
            axes.axhline(result["pvaf"], color=plots.MUTED, linestyle="--", linewidth=1)
            axes.plot([point["pvaf"] for point in points], ".-", color=plots.GREY)
            for mark, look in _MARKS.items():
                place = next(place for place, point in enumerate(points) if point[mark])
                key[mark.title()] = axes.plot(place, points[place]["pvaf"], "o", clip_on=False, **look)[0]
            labels = ["".join("01"[name in point["attributes"]] for name in names) for point in points]
            axes.set_xticks(range(len(points)), labels, rotation=90)
            if position % 4 == 1:
                axes.set_ylabel("PVAF")
        plots.legend(made.figure, key)
    return made.plot
