"""A prediction's page: how well the model predicts, against the items alone."""

from typing import TYPE_CHECKING

import numpy as np

from cogdx.common.display import count, percent, show
from cogdx.jobs.kinds.predict import PredictionResult, tables
from cogdx.reports import plots
from cogdx.reports.blocks import Column, Columns, Finding, Page, Plot, Section, Table, warnings_of
from cogdx.statistics.comparison.held_out import HeldOut

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLEAR = 2.0
"""A gain of this many standard errors is more than chance."""
LEAST_ANSWERS = 30
"""With fewer, the standard error itself is too rough to judge by."""


def page(result: PredictionResult) -> Page:
    subtitle = f"{result.predicted:,} of {count(result.targets, 'target')} predicted"
    if not (found := result.held_out):
        text = "Give the targets a column `score`, with answers that the responses and the fit do not hold."
        return Page(
            "Predictions", subtitle, [Finding(text, lead="The predictions were not judged."), warnings_of(result)]
        )
    columns: Columns = [
        "predicted_by",
        Column("auc", "AUC"),
        Column("accuracy", show=lambda x: percent(x, 1)),
        "log_loss",
    ]
    meaning = (
        "The AUC is the chance that a right answer was predicted higher than a wrong one, and 0.5 is a coin's. A lower "
        "log loss is better. The item alone gives everybody the same prediction."
    )
    blocks = [
        _finding(found),
        warnings_of(result),
        Section("Against the true scores", Table(tables(result)["held_out"], columns, meaning)),
        Section("Calibration", _calibration(found)),
    ]
    return Page("Predictions", subtitle, blocks)


def _finding(found: HeldOut) -> Finding:
    text = (
        f"On {count(found.answers, 'answer')}, the log loss is {show(found.log_loss)}, against "
        f"{show(found.baseline.log_loss)} for the item alone."
    )
    if found.auc is not None:
        text += f" The AUC is {show(found.auc)}, against {show(found.baseline.auc)}."
    if found.gain_se is None or found.answers < LEAST_ANSWERS:
        return Finding(text, "caution", "There are too few answers to judge the predictions.")
    if found.gain > CLEAR * found.gain_se:
        return Finding(text, "good", "A person's answers improve the predictions.")
    if found.gain < -CLEAR * found.gain_se:
        return Finding(text, "bad", "The model predicts worse than the item alone does.")
    return Finding(text, "caution", "A person's answers do not clearly improve the predictions.")


def _calibration(found: HeldOut) -> Plot:
    caption = "A point on the line means what it says: of answers given 70%, 70% were right. Larger points hold more."

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        predicted, observed, sizes = np.array([(b.predicted, b.observed, b.answers) for b in found.calibration]).T
        axes.plot((0, 1), (0, 1), "--", color=plots.MUTED, linewidth=1)
        axes.scatter(predicted, observed, 15 + 150 * sizes / sizes.max(), plots.BLUE, clip_on=False, zorder=3)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Predicted chance of success", ylabel="Share of successes")

    return Plot("calibration", caption, draw, height=3.8, width=4.4)
