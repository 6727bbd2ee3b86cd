"""A comparison's report."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cogdx.common.display import count, listing, p_value
from cogdx.reports import plots
from cogdx.reports.blocks import Bullets, Column, Columns, Finding, Page, Plot, Section, Table, warnings_of
from cogdx.statistics.comparison.model_comparison import HELD_OUT, Candidate, ComparisonResult, LikelihoodRatio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CRITERIA = ("bic", "aic", "caic")
CLOSE = 2
"""A model whose criterion is within this of the least is as good."""
CLEAR = 2
"""A gap in held-out log loss of this many standard errors is more than chance."""


def page(result: ComparisonResult, report_of: Callable[[str], str] | None = None) -> Page:
    """`report_of` gives the address of a fit's report from its id, where there is a service to show it."""
    name = Column("name", "Model", link=(lambda row: report_of(row["id"])) if report_of else None)
    models = result.models
    ranked = result.ranked
    failed = [model for model in models if not model.rank]
    by_bic = sorted(ranked, key=_rank) if "bic" in result.best else []
    blocks = [
        *_findings(ranked, by_bic, failed, result.persons),
        warnings_of(result),
        Section("Held-out answers", _held_out_ranking(ranked, name) if HELD_OUT in result.best else None),
        Section("Ranking", _ranking(by_bic, name), _gaps(by_bic) if len(by_bic) > 1 else None),
        Section("Nested models", _tests(result.tests, {model.id: model.name for model in models})),
        Section("Not fitted", Bullets([f"{model.name}: {model.error}" for model in failed])),
    ]
    return Page("Model comparison", f"{count(len(models), 'model')} · {count(result.persons, 'person')}", blocks)


def _rank(model: Candidate, criterion: str = "bic") -> int:
    assert model.rank
    return model.rank[criterion]


def _gap(model: Candidate, criterion: str = "bic") -> float:
    assert model.delta
    return model.delta[criterion]


def _names(models: list[Candidate]) -> str:
    return listing([f"\N{LEFT DOUBLE QUOTATION MARK}{model.name}\N{RIGHT DOUBLE QUOTATION MARK}" for model in models])


def _findings(ranked: list[Candidate], by_bic: list[Candidate], failed: list[Candidate], persons: int) -> list[Finding]:
    if not ranked:
        return [Finding("The reasons are below.", "bad", "No model could be fitted.")]
    found = [_choice(by_bic)] if by_bic[1:] else []
    if len(ranked) == 1:
        found.append(Finding("There is nothing to compare it with.", lead=f"Only {_names(ranked)} was fitted."))
    elif ranked[0].held_out:
        found.insert(0, _held_out_choice(ranked))
    if by_bic[1:] and persons < (most := max(model.fit.parameters for model in ranked if model.fit)):
        text = f"With {count(persons, 'person')} for up to {most:,} parameters, a simple model can win though wrong."
        found.append(Finding(text, "caution", "The sample is too small for a firm choice."))
    if unfinished := [model for model in ranked if not model.converged]:
        text = "A model that has not converged may rank too low."
        found.append(Finding(text, "caution", f"{_names(unfinished)} did not converge."))
    if failed:
        found.append(Finding("The reasons are below.", "bad", f"{_names(failed)} could not be fitted."))
    return [*found, Finding("The best of these may still fit poorly. Read its own report before you rely on it.")]


def _choice(ranked: list[Candidate]) -> Finding:
    tied = [model for model in ranked if _rank(model) == 1]
    best, behind = tied[0], ranked[len(tied) :]
    close = [model for model in behind if _gap(model) <= CLOSE]
    picks = {name.upper(): min(ranked, key=lambda model: _rank(model, name)) for name in CRITERIA[1:]}
    dissent = [f"{name} prefers {_names([model])}." for name, model in picks.items() if model not in tied]
    sentences = [f"It ties with {_names(tied[1:])}."] if tied[1:] else []
    if close:
        sentences.append(f"The answers hardly tell it from {_names(close)}.")
    elif behind:
        sentences.append(f"It is {_gap(behind[0]):,.1f} ahead of {_names(behind[:1])}.")
    text = " ".join([*sentences, *(dissent or ["AIC and CAIC agree."])])
    lead = f"BIC {'narrowly ' if close else ''}prefers {_names([best])}."
    return Finding(text, "caution" if close or dissent else "good", lead)


def _held_out_choice(ranked: list[Candidate]) -> Finding:
    best, *behind = ranked
    errors = [(model.held_out and model.held_out.delta_se) or np.inf for model in behind]
    if close := [model for model, se in zip(behind, errors, strict=True) if _gap(model, HELD_OUT) <= CLEAR * se]:
        text = f"Its lead over {_names(close)} is within chance."
        return Finding(text, "caution", f"{_names([best])} predicts held-out answers best, but narrowly.")
    text = f"Its log loss is {_gap(behind[0], HELD_OUT):.4f} lower than that of {_names(behind[:1])}."
    return Finding(text, "good", f"{_names([best])} predicts held-out answers best.")


def _held_out_ranking(ranked: list[Candidate], model_name: Column) -> Table:
    fine = "{:.4f}".format
    columns: Columns = [
        model_name,
        Column("auc", "AUC", fine),
        Column("log_loss", show=fine),
        Column("gap", "Behind the best", fine),
        Column("delta_se", "SE", fine),
        Column("id", "Fit id"),
    ]
    rows = [
        {"name": model.name, "id": model.id, "gap": _gap(model, HELD_OUT), **model.held_out.to_dict()}
        for model in ranked
        if model.held_out
    ]
    caption = (
        f"Each model was fitted to the other answers, and predicted {count(rows[0]['answers'], 'answer')}. A lower log "
        f"loss is better. A gap of under {CLEAR} standard errors may be chance."
    )
    return Table(rows, columns, caption)


def _ranking(ranked: list[Candidate], model_name: Column) -> Table:
    def criterion(name: str) -> Column:
        return Column(name, show=_tenths, tone=lambda row: "good" if row["rank"][name] == 1 else None)

    columns: Columns = [
        model_name,
        "parameters",
        Column("ml_deviance", "Deviance", _tenths),
        *map(criterion, CRITERIA),
        "srmsr",
        "rmsea2",
        Column("id", "Fit id"),
    ]
    caption = "Lower is better. The deviance is that of maximum likelihood, with no prior and no monotone constraint."
    return Table([model.to_dict() | model.fit.to_dict() for model in ranked if model.fit], columns, caption)


def _tenths(value: float) -> str:
    return f"{value:z,.1f}"


def _gaps(ranked: list[Candidate]) -> Plot:
    caption = f"How far each model is behind the best. A gap under {CLOSE} is negligible, and one over 10 decisive."

    def draw(figure: "Figure") -> None:
        axes, key = figure.subplots(), {}
        for name, marker, shift in zip(CRITERIA, "osD", (-0.2, 0, 0.2), strict=True):
            gaps = [_gap(model, name) for model in ranked]
            key[name.upper()] = axes.plot(gaps, np.arange(len(ranked)) + shift, marker, ms=5, clip_on=False)[0]
        widest = max(10, *(_gap(model, name) for model in ranked for name in CRITERIA))
        axes.set_xscale("symlog", linthresh=10)
        ticks = [tick for tick in (0, CLOSE, *(10**power for power in range(1, 10))) if tick <= 1.3 * widest]
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.set_xlim(0, 1.3 * widest)
        axes.set_xlabel("Gap to the best (a log scale past 10)", loc="right")
        plots.label_rows(axes, [model.name for model in ranked], 60)
        axes.hlines(range(len(ranked)), 0, 1.3 * widest, plots.GRID, ":", linewidth=0.8, zorder=0)
        plots.legend(figure, key)

    return Plot("criteria", caption, draw, height=1 + 0.3 * len(ranked), can_narrow=True)


def _tests(tests: Sequence[LikelihoodRatio], names: dict[str | None, str]) -> Table:
    columns: Columns = [
        Column("smaller", "Smaller model", names.__getitem__),
        Column("larger", "Larger model", names.__getitem__),
        Column("statistic", show=_tenths),
        "df",
        Column("p", show=p_value, tone=lambda test: "caution" if test["p"] < 0.05 else None),
        "note",
    ]
    return Table(tests, columns, "Likelihood-ratio tests. A small p says that the smaller model leaves something out.")
