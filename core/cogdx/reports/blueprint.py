"""A blueprint's page: how accurate the test is, what it holds, and what a longer or shorter one would give."""

from cogdx.blueprints.blueprint_result import BlueprintResult, PaperDraws, tables
from cogdx.common.display import count, percent
from cogdx.common.types import Json
from cogdx.reports import identification, plots
from cogdx.reports.blocks import Column, Content, Details, Figures, Finding, Page, Section, Table, warnings_of

_OBJECTIVES = {
    "mean": "mean attribute accuracy",
    "worst": "the worst attribute's accuracy",
    "weighted": "weighted attribute accuracy",
    "profile": "whole-profile accuracy",
}
_METHODS = {"exchange": "Searched for {}", "paper": "The best of random draws, by {}", "evaluate": "Judged by {}"}
_TITLES = {"worst": "Worst attribute", "profile": "Whole profile", "calibrated": "After calibration"}


def page(result: BlueprintResult) -> Page:
    rows = tables(result)
    size = f"{count(result.length, 'item')} on {count(len(result.measures), 'attribute')}"
    blocks = [
        *_findings(result),
        warnings_of(result),
        Section("Accuracy by attribute", _bars(result), _table(rows["accuracy"], result)),
        Section("Q-matrix", *_q_matrix(result, rows["q_matrix"])),
        identification.section(result.identifiability),
        Section(
            "Accuracy against test length", _curve(result), Details("The figures", _table(rows["by_length"], result))
        ),
        Section("Runners-up", _table(rows["runners_up"], result)),
        Section("The random draws", _draws(result.paper), _table(rows.get("draws", []), result)),
    ]
    return Page("Test blueprint", f"{size}. {_METHODS[result.method].format(_OBJECTIVES[result.objective])}.", blocks)


def _findings(result: BlueprintResult) -> list[Content]:
    accuracy, calibrated, target = result.accuracy, result.calibrated, result.target
    weakest = min(accuracy.attributes, key=accuracy.attributes.__getitem__)
    basis = "This is exact under the assumed model."
    if accuracy.standard_errors:
        basis = f"This was simulated on fresh draws, with a standard error of {accuracy.standard_errors.mean:.2g}."
    findings: list[Content] = [
        Finding(
            f"With known item parameters, {percent(accuracy.mean, 1)} of calls on mastery would be right. {basis} "
            f"The least accurate attribute is {weakest}, at {percent(accuracy.worst, 1)}.",
            lead="Accuracy.",
        )
    ]
    if calibrated:
        text = f"With parameters estimated from {count(calibrated.persons, 'person')}, expect "
        findings.append(Finding(f"{text}{percent(calibrated.mean, 1)}.", lead="After calibration."))
    if result.distinguishes_profiles:
        findings.append(Finding("The test tells every profile from every other.", "good", "Profiles."))
    else:
        findings.append(Finding("Some profiles answer every item alike, and cannot be told apart.", "bad", "Profiles."))
    if target:
        text = f"The test {'reaches' if target.reached else 'does not reach'} {percent(target.accuracy, 1)}."
        findings.append(Finding(text, "good" if target.reached else "bad", "Target."))
    figures = {"Items": result.length, "Minutes": result.minutes and f"{result.minutes:g}"}
    shares = {"Mean accuracy": accuracy.mean, "Worst attribute": accuracy.worst, "Whole profile": accuracy.profile}
    return [*findings, Figures(figures | {label: percent(share, 1) for label, share in shares.items()})]


def _table(rows: list[Json], result: BlueprintResult) -> Table:
    """With a fourth decimal, where runners-up differ. The objective has a column only if no other shows it."""
    keys = [key for key in (rows[0] if rows else ()) if key != "objective" or result.objective == "weighted"]
    shares = {key for row in rows for key in keys if isinstance(row[key], float)}
    return Table(rows, [Column(key, _TITLES.get(key), "{:.4f}".format) if key in shares else key for key in keys])


def _bars(result: BlueprintResult) -> Content:
    known, calibrated = result.accuracy.attributes, result.calibrated
    marks = {"After calibration": [calibrated.attributes[name] for name in known]} if calibrated else None
    caption = "The share of persons whose call on each attribute is right, when the item parameters are known."
    return plots.bars(list(known), list(known.values()), caption, name="accuracy", marks=marks)


def _q_matrix(result: BlueprintResult, rows: list[Json]) -> list[Content]:
    attributes = result.q_matrix.attributes
    labels = [f"{row['item']}, step {row['category']}" if "category" in row else row["item"] for row in rows]
    cells = [list(row.values())[-len(attributes) :] for row in rows]
    caption = (
        "A dark cell is an attribute that the item needs. A numbered name is a further item to write like the first."
    )
    plot = plots.heat_map(labels, attributes, cells, caption, name="q_matrix")
    return [plot, Details("As a table", Table(result.items))]


def _curve(result: BlueprintResult) -> Content:
    lengths = [entry.length for entry in result.by_length]
    names = {"Mean": "mean", "Worst attribute": "worst", "Whole profile": "profile"}
    if result.objective == "weighted":
        names["Weighted mean"] = "objective"
    series = {
        name: (lengths, [getattr(each.accuracy, key) for each in result.by_length]) for name, key in names.items()
    }
    caption = (
        f"This blueprint of {count(result.length, 'item')}, with its least useful items left out or the most useful "
        "added. A search at another length may do better."
    )
    targets = {"": result.target.accuracy} if result.target else None
    return plots.lines({"": series}, caption, name="by_length", x_label="Items", y_label="Accuracy", targets=targets)


def _draws(paper: PaperDraws | None) -> Content:
    if not paper:
        return None
    return (
        f"Each of {paper.draws:,} random blueprints was calibrated on its own {count(paper.persons, 'person')}, "
        f"and scored by its share of right calls. The winner scored {paper.score:.4f}, which includes its luck; the "
        "figures above do not."
    )
