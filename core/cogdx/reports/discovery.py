"""The report of a Q-matrix discovery."""

from cogdx.common.display import count, heading, percent
from cogdx.common.types import Json
from cogdx.diagnostics.discovery.results import DiscoveredVector, DiscoveryResult
from cogdx.reports import plots
from cogdx.reports.blocks import Column, Details, Finding, Page, Plot, Section, Table, Tone, warnings_of

CLEAR = 0.9
"""The cells whose entry is less probable than this are listed."""
_VERDICTS: dict[str, tuple[Tone, str]] = {
    "found": ("good", "The responses show a clear Q-matrix."),
    "uncertain": ("caution", "The responses show several attributes, but the Q-matrix is uncertain."),
    "one_trait": ("bad", "The responses show only one trait."),
    "cannot_tell": ("bad", "These responses cannot show a Q-matrix."),
}


def page(result: DiscoveryResult) -> Page:
    tone, lead = _VERDICTS[result.verdict.level]
    attributes, weighed = result.q_matrix.attributes, [each for each in result.q_vectors if each.probabilities]
    doubtful: list[Json] = [
        {"item": each.item, "step": each.step, "attribute": name, "entry": entry, "chance": chance}
        for each in weighed
        for name, probability in zip(attributes, each.probabilities or (), strict=True)
        for entry, chance in [(1, probability) if name in each.attributes else (0, 1 - probability)]
        if chance < CLEAR
    ]
    least = min(each.criterion for each in result.explanations)
    explanations = [
        each.to_dict()
        | {"model": count(each.attributes, "attribute") if each.attributes else heading(each.model)}
        | {"behind": each.criterion - least}
        for each in result.explanations
    ]
    vectors = Table(result.q_vectors, ["item", "step", Column("attributes", "Needs")])
    advice = (
        "The data say which items go together, but not what an attribute means. Name each by reading its items, and "
        "judge the model's fit on other persons if you can, since this Q-matrix was chosen to suit these."
    )
    blocks = [
        Finding(" ".join(result.verdict.reasons), tone, lead),
        Finding(advice if weighed else "The Q-matrix below is only the best that was found. Do not diagnose by it."),
        warnings_of(result),
        Section("The Q-matrix", _heat_map(weighed, attributes), Details("What each item needs", vectors)),
        Section(
            "Cells in doubt",
            Table(
                sorted(doubtful, key=lambda row: row["chance"]),
                ["item", "step", "attribute", "entry", Column("chance", "Chance that it is right", percent)],
                "Settle these by the item's content, and send them back as known cells.",
            ),
        ),
        Section(
            "How many attributes",
            Table(
                explanations,
                [
                    Column("model", tone=lambda row: None if row["behind"] else "good"),
                    *("deviance", "parameters", "criterion"),
                    Column("behind", "Behind the best", "{:,.1f}".format),
                    *("starts", "agreeing_starts"),
                ],
                "The criterion is sample-size adjusted BIC, plus the cost of choosing the q-vectors. Lower is better.",
            ),
        ),
    ]
    sizes = count(result.persons, "person"), count(len(result.q_matrix.items), "item")
    return Page("Q-matrix discovery", " · ".join([*sizes, count(result.attributes, "attribute")]), blocks)


def _heat_map(vectors: list[DiscoveredVector], attributes: tuple[str, ...]) -> Plot | None:
    if not vectors:
        return None
    has_steps = any((each.step or 1) > 1 for each in vectors)
    rows = [f"{each.item}, step {each.step}" if has_steps else each.item for each in vectors]
    caption = "The probability that each item needs each attribute."
    values = [each.probabilities for each in vectors]
    return plots.heat_map(rows, attributes, values, caption, name="cells", label="Probability", numbers=".2f")
