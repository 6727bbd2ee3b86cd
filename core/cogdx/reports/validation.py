"""The report of a Q-matrix validation, with its mesa plots."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cogdx.common.display import count, listing, p_value, percent
from cogdx.diagnostics.validation.q_results import QVectorReport, ValidationResult
from cogdx.io.export import q_matrix_rows
from cogdx.reports import plots
from cogdx.reports.blocks import (
    Column,
    Columns,
    Content,
    Details,
    Finding,
    Page,
    Plot,
    Section,
    Table,
    Tone,
    warnings_of,
)
from cogdx.reports.labels import shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANELS = 12
"""The mesa plots in one figure. Of the q-vectors that stay, only so many of the weakest are drawn."""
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
            *_changes_plotted(result, changed, bool(step)),
        ),
        Section("Fit", Table(fits if changed else fits[:1], [Column("q_matrix", "Q-matrix"), *list(fits[0])[1:]])),
        Section(
            "The q-vectors that stay",
            f"The {PANELS} with the lowest PVAF are plotted." if len(kept) > PANELS else None,
            _mesa_plots("mesa_unchanged", result, kept[:PANELS], bool(step)),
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


def _changes_plotted(result: ValidationResult, changed: Sequence[QVectorReport], graded: bool) -> Iterator[Content]:
    """Every change has its plot, in the table's order. All but the first figure are behind folds."""
    for number, start in enumerate(range(0, len(changed), PANELS), 1):
        shown = changed[start : start + PANELS]
        plot = _mesa_plots(f"mesa_changed_{number}" if start else "mesa_changed", result, shown, graded)
        yield Details(f"Plots of further changes, from {shown[0].item}", plot) if start else plot


def _mesa_plots(name: str, result: ValidationResult, shown: Sequence[QVectorReport], graded: bool) -> Plot | None:
    attributes = result.q_matrix.attributes
    rows = -(-len(shown) // 4)
    caption = (
        "Mesa plots: the best q-vector of each size. The right one usually lies where the curve turns flat. The "
        f"digits stand for {listing(attributes, len(attributes))}."
    )

    def draw(figure: "Figure") -> None:
        key, titles = {}, shortened((each.item for each in shown), 16 if graded else 22)
        for position, each in enumerate(shown, 1):
            title = titles[position - 1] + (f", step {each.step}" if graded and each.step else "")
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
