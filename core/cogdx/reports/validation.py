"""The report of a Q-matrix validation, with its mesa plots."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cogdx.common.display import count, listing, p_value, percent
from cogdx.diagnostics.q_results import QVectorReport, ValidationResult
from cogdx.io.export import q_matrix_rows
from cogdx.reports import plots
from cogdx.reports.blocks import Column, Columns, Details, Finding, Page, Plot, Section, Table, Tone, warnings_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTS = 12
"""How many mesa plots are drawn of the changed q-vectors, and how many of the weakest that stay."""
_MARKS: dict[str, Any] = {"stated": {"mfc": "none", "ms": 11}, "suggested": {"color": plots.ORANGE, "ms": 6}}
_VERDICTS: dict[str, tuple[Tone, str]] = {
    "supported": ("good", "The data support the Q-matrix."),
    "changes": ("caution", "The data suggest changing the Q-matrix."),
    "cannot_tell": ("caution", "These data cannot tell whether the Q-matrix is right."),
}


def page(result: ValidationResult) -> Page:
    vectors = result.q_vectors
    changed = [each for each in vectors if each.changed]
    kept = sorted((each for each in vectors if not each.changed), key=lambda each: each.stated_pvaf)
    step = ["step"] if any((each.step or 1) > 1 for each in vectors) else []
    columns: Columns = [
        "item",
        *step,
        "stated",
        Column("suggested", tone=lambda row: "caution" if row["changed"] else None),
        Column("stated_pvaf", "PVAF as stated"),
        Column("suggested_pvaf", "PVAF as suggested"),
        Column("power", show=percent),
    ]
    tests = [
        {"item": each.item, "step": each.step, **test.to_dict(), "advice": "add" if test.needed else "drop"}
        for each in changed
        for test in each.tests
        if (test.attribute in each.stated) != (test.attribute in each.suggested)
    ]
    fits = [{"q_matrix": name, **figures.to_dict()} for name, figures in result.fit.items()]
    blocks = [
        *_findings(result),
        warnings_of(result),
        Section(
            "Suggested changes",
            Table(changed, columns, "PVAF is the share of a step's variance over profiles that a q-vector explains."),
            Table(
                tests,
                ["item", *step, "advice", "attribute", "statistic", "df", Column("p", show=p_value)],
                "Wald tests. A small p says that the attribute matters.",
            ),
            _mesa_plots("mesa_changed", result, changed, bool(step)),
        ),
        Section("Fit", Table(fits if changed else fits[:1], [Column("q_matrix", "Q-matrix"), *list(fits[0])[1:]])),
        Section(
            "The q-vectors that stay",
            _mesa_plots("mesa_unchanged", result, kept, bool(step)),
            Details("Their PVAF", Table(kept, columns)),
        ),
        Details("The suggested Q-matrix", Table(q_matrix_rows(result.suggested_q_matrix.to_dict()) if changed else [])),
    ]
    subtitle = f"{count(result.persons, 'person')} · {count(len(vectors), 'q-vector')}"
    return Page("Q-matrix validation", subtitle, blocks)


def _findings(result: ValidationResult) -> list[Finding | None]:
    if result.verdict:
        tone, lead = _VERDICTS[result.verdict.level]
        headline = Finding(" ".join(result.verdict.reasons), tone, lead)
    else:
        lead = f"Changes are suggested to {count(result.changes, 'q-vector')}."
        headline = Finding("Run this validation again to learn whether the sample is large enough to tell.", lead=lead)
    advice = "Your Q-matrix has not been changed. Take a suggestion only if it makes sense of the item's content."
    return [headline, Finding(advice) if result.changes else None]


def _mesa_plots(name: str, result: ValidationResult, vectors: Sequence[QVectorReport], graded: bool) -> Plot | None:
    shown, attributes = sorted(vectors, key=lambda each: each.stated_pvaf)[:MAX_PLOTS], result.q_matrix.attributes
    rows = -(-len(shown) // 4)
    caption = (
        "Mesa plots: the best q-vector of each size. The right one usually lies where the curve turns flat. The "
        f"digits stand for {listing(attributes, len(attributes))}."
    )
    if len(shown) < len(vectors):
        caption += f" The {len(shown)} with the lowest PVAF as stated are shown."

    def draw(figure: "Figure") -> None:
        key = {}
        for position, each in enumerate(shown, 1):
            title = plots.short(each.item, 18) + (f", step {each.step}" if graded and each.step else "")
            axes = figure.add_subplot(rows, 4, position, title=title, ylim=(0, 1.06))
            axes.axhline(result.pvaf, color=plots.MUTED, linestyle="--", linewidth=1)
            axes.plot([point.pvaf for point in each.mesa], ".-", color=plots.GREY)
            for mark, look in _MARKS.items():
                place = next(place for place, point in enumerate(each.mesa) if getattr(point, mark))
                key[mark.title()] = axes.plot(place, each.mesa[place].pvaf, "o", clip_on=False, **look)[0]
            labels = ["".join("01"[attribute in point.attributes] for attribute in attributes) for point in each.mesa]
            axes.set_xticks(range(len(labels)), labels, rotation=90)
            if position % 4 == 1:
                axes.set_ylabel("PVAF")
        plots.legend(figure, key)

    return Plot(name, caption, draw, height=0.4 + (1.6 + 0.07 * len(attributes)) * rows) if shown else None
