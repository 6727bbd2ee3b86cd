"""A fit's report. Any statistic may be null or absent, and its part is then left out."""

from collections.abc import Callable, Sequence

import numpy as np

from cogdx.common.display import count, heading, listing, p_value, percent, show
from cogdx.common.types import Json
from cogdx.reports import (
    comparing_persons,
    excerpts,
    fit_findings,
    growth,
    identification,
    item_plots,
    levels,
    options,
    plots,
)
from cogdx.reports.blocks import (
    Bullets,
    Column,
    Columns,
    Content,
    Details,
    Figures,
    Page,
    Section,
    Table,
    Tone,
    warnings_of,
)
from cogdx.statistics.fit_result import (
    AttributeCorrelation,
    AttributeReport,
    FitResult,
    ItemReport,
    Population,
    ProfileReliability,
)
from cogdx.statistics.goodness.item_flags import FEW_ANSWERS
from cogdx.statistics.verdict import is_incoherent, is_unsettled

_METHODS = {"map": "maximum a posteriori", "ml": "maximum likelihood"}
_OPEN_ITEMS = 15
"""More graded items than this are plotted behind a fold."""
_FLAG_NAMES = {"mis_keyed": "mis-keyed", "low_idi": "low IDI"}


def page(result: FitResult) -> Page:
    sizes = zip(
        (result.persons, len(result.items), len(result.attributes)),
        ("person", "item", "attribute"),
        strict=True,
    )
    occasions = [count(len(result.occasions), "occasion")] if result.occasions else []
    subtitle = " · ".join([*(count(number, noun) for number, noun in sizes), *occasions, _model_name(result)])
    shown = excerpts.of_fit(result)
    blocks = [
        *fit_findings.findings(result),
        comparing_persons.headline(result),
        warnings_of(result),
        growth.section(result),
        _attributes(shown, result),
        comparing_persons.regression(result),
        _items(shown, len(result.items)),
        options.section(shown.items),
        _profiles(shown),
        _fit(shown),
        identification.section(result.identifiability),
        _parameters(shown, result),
        _method(result),
    ]
    return Page("Test report", subtitle, blocks)


def _model_name(result: FitResult) -> str:
    model = result.model
    name = f"{model.rule.upper()}{' with overrides by item' if model.items else ''}"
    return f"{name}, {model.link} link" if _graded(result.items) else name


def _at_first(result: FitResult) -> str:
    return f" at the first occasion, {result.occasions[0].name}" if result.occasions else ""


def _graded(items: Sequence[ItemReport]) -> list[ItemReport]:
    return [item for item in items if item.top_score > 1]


def _tenths(share: float) -> str:
    return percent(share, 1)


def _attributes(result: FitResult, whole: FitResult) -> Section:
    """`result` is what is shown of the `whole`."""
    attributes, groups = result.attributes, result.groups
    names = [each.name for each in attributes]
    marks = {"Expected by the experts": [each.expected_mastery for each in attributes]}
    if len(groups) < len(plots.COLOURS) - 2:
        marks |= {f"Group {group.name}": [group.mastery[name] for name in names] for group in groups}
    unsettled = [each.mastery_bounds if is_unsettled(each) else None for each in attributes]
    reached = "are at the top level of" if attributes[0].levels else "have mastered"
    caption = f"The share of persons who {reached} each attribute."
    if any(unsettled):
        caption += " A line spans the rates that fit the answers equally well."
    if doubtful := [each.name for each in attributes if is_incoherent(each)]:
        caption += f" The answers do not confirm the rate of {listing(doubtful)}, which may be far off."
    rows, is_cut = _attribute_rows(result, attributes), len(attributes) < len(whole.attributes)
    columns: Columns = [
        Column("name", "Attribute"),
        "items",
        Column("mastery", show=_tenths),
        Column("mastery_se", "SE", _tenths),
        Column("range", "Could be"),
        Column("expected_mastery", "Expected", _tenths),
        "threshold",
        Column("called", "Called masters", _tenths),
        Column("accuracy", tone=lambda row: fit_findings.accuracy_tone(row["accuracy"])),
        "consistency",
    ]
    meaning = (
        "Accuracy is the chance that a call is right, and consistency the chance that a like test would repeat it."
    )
    if result.growth:
        meaning = "Accuracy is the chance that a call is right, over all occasions."
    if result.estimation.inference == "approximate":
        meaning += " Mastery is estimated for all persons, but only those who met an attribute get a call on it."
    by_group = [
        {"name": each.name, "share": each.share, **{f"of {name}": each.mastery[name] for name in names}}
        for each in groups
    ]
    errors = [
        {"name": each.name, **{f"of {name}": each.mastery_se[name] for name in names}}
        for each in groups
        if each.mastery_se
    ]
    group_columns = [Column("name", "Group"), Column("share", "Share of persons", _tenths)]
    return Section(
        f"Attributes{_at_first(result)}",
        excerpts.note(len(attributes), len(whole.attributes), "least mastered attributes", "the table attributes"),
        plots.bars(
            names,
            [row["mastery"] for row in rows],
            caption,
            name="mastery",
            marks={name: values for name, values in marks.items() if any(value is not None for value in values)},
            spans=unsettled,
        ),
        Table(rows, columns, meaning if "reliability" in result.report else ""),
        Details(
            "All attributes, the least mastered first",
            Table(_attribute_rows(result, excerpts.weakest_first(whole.attributes)), columns) if is_cut else None,
        ),
        levels.section(attributes),
        Section(
            "Mastery by group",
            "A group has no rate for an attribute that it never met, or on which no common item links it to the others."
            if any(None in group.mastery.values() for group in groups)
            else None,
            Table(by_group, [*group_columns, *(Column(f"of {name}", name, percent) for name in names)]),
            Details(
                "Their standard errors",
                Table(errors, [group_columns[0], *(Column(f"of {name}", name, _tenths) for name in names)]),
            ),
        ),
        comparing_persons.group_differences(result),
    )


def _attribute_rows(result: FitResult, attributes: Sequence[AttributeReport]) -> list[Json]:
    measured, has_thresholds = result.identifiability.measured, any(each.threshold != 0.5 for each in attributes)
    return [
        {
            **each.to_dict(),
            "items": measured[each.name],
            "mastery": each.mastery if measured[each.name] else None,
            "range": " to ".join(map(percent, each.mastery_bounds)) if is_unsettled(each) else None,
            "threshold": each.threshold if has_thresholds else None,
        }
        for each in attributes
    ]


def _correlations(names: list[str], pairs: Sequence[AttributeCorrelation]) -> Section | None:
    if not pairs:
        return None
    matrix = np.full((len(names), len(names)), None)
    for pair in pairs:
        first, second = sorted(map(names.index, pair.attributes))
        matrix[second, first] = pair.tetrachoric
    alike = [" with ".join(pair.attributes) for pair in pairs if pair.may_be_one]
    caption = "Tetrachoric correlations of mastery."
    return Section(
        "How the attributes go together",
        f"These go together so closely that each pair may be one attribute: {listing(alike)}." if alike else None,
        plots.heat_map(
            names[1:], names[:-1], matrix[1:, :-1], caption, name="correlations", limits=(-1, 1), numbers=".2f"
        ),
        Details(
            "Their standard errors",
            Table([each for each in pairs if each.se], ["attributes", "tetrachoric", Column("se", "SE")]),
        ),
    )


def _profiles(result: FitResult) -> Section:
    names, population, whole = [each.name for each in result.attributes], result.population, result.reliability
    heaviest = sorted(result.profiles.items(), key=lambda entry: -entry[1])[:10]
    commonest: list[Json] = [{"profile": label, "weight": weight} for label, weight in heaviest]
    if population:
        commonest = [each.to_dict() for each in population.commonest]
    columns: Columns = [
        "profile",
        Column("mastered", "Levels" if result.attributes[0].levels else None),
        Column("weight", "Share of persons", _tenths, bar=True),
        Column("weight_se", "SE", _tenths),
        Column("cumulative", "Running total", _tenths),
        Column("persons", "Persons called so"),
    ]
    is_short = population and sum(population.counts.values()) < (result.occasions or [result])[0].persons
    uncounted = " Persons who never met an attribute have no call on it, and are not counted." if is_short else ""
    return Section(
        f"Profiles{_at_first(result)}",
        Table(
            [{**row, "mastered": _mastered(row["profile"], result.attributes)} for row in commonest],
            columns,
            f"The commonest profiles. The digits stand for {listing(names, len(names))}.{uncounted}",
        ),
        _whole_profiles(whole, "sittings" if result.growth else "persons") if whole else None,
        _indistinguishable(population) if population else None,
        _correlations(names, population.correlations) if population else None,
    )


def _whole_profiles(whole: ProfileReliability, rows: str) -> str:
    again = f", and a like test would give the same one for {percent(whole.consistency)}" if whole.consistency else ""
    return f"The whole profile is right for {percent(whole.accuracy)} of {rows}{again}."


def _indistinguishable(population: Population) -> Details:
    rows = [
        each.to_dict() | {"profiles": ", ".join(each.profiles[:8]) + ", \N{HORIZONTAL ELLIPSIS}" * (each.size > 8)}
        for each in population.indistinguishable[:20]
    ]
    columns: Columns = ["profiles", Column("size", "Number"), Column("weight", "Share of persons", _tenths)]
    caption = f"The largest such sets. The test tells {population.classes} sets apart in all."
    return Details("Profiles that the test cannot tell apart", Table(rows, columns, caption))


def _mastered(profile: str, attributes: Sequence[AttributeReport]) -> str:
    if attributes[0].levels:
        return levels.described(profile, attributes)
    names = [each.name for each in attributes]
    held = [name for name, digit in zip(names, profile, strict=True) if digit == "1"]
    lacking = [name for name in names if name not in held]
    if not held or not lacking:
        return "all" if held else "none"
    return f"all but {listing(lacking, len(names))}" if 2 * len(lacking) < len(held) else ", ".join(held)


def _marked_by(flag: str) -> Callable[[Json], Tone | None]:
    return lambda row: "caution" if flag in row["flags"] else None


def _flag_names(flags: list[str]) -> str:
    return ", ".join(_FLAG_NAMES.get(flag, flag.replace("_", " ")) for flag in flags)


def _items(result: FitResult, total: int) -> Section:
    items, is_sparse = result.items, result.estimation.inference == "approximate"
    plotted = item_plots.worst(items, lambda item: -item.idi) if len(items) == total else []
    graded = _graded(plotted)
    columns: Columns = [
        Column("name", "Item"),
        "attributes",
        Column("rule", show=str.upper),
        *([Column("top_score", "Top score")] if _graded(items) else []),
        *([Column("answered", "Answers")] if is_sparse else []),
        Column("p_value", "p-value"),
        Column("guess", tone=_marked_by("high_guess")),
        Column("slip", tone=_marked_by("high_slip")),
        Column("idi", tone=_marked_by("low_idi")),
        Column("rmsea", tone=_marked_by("poor_fit")),
        *([Column("chance_rmsea", "By chance")] if any((item.rmsea or 0) > 0.1 for item in items) else []),
        Column("flags", show=_flag_names, tone=lambda row: "bad" if row["severity"] == "serious" else "caution"),
        Column("rank", show=str),
    ]
    rows: list[Json] = [item.to_dict() | {"rule": item.model.rule if result.model.items else None} for item in items]
    rows.sort(key=lambda row: row["rank"] if row["severity"] == "serious" else len(items) + 1)
    meaning = (
        "The p-value is the mean share of the top score. Guess is the share earned with none of the item's attributes, "
        "and slip the share lost with all of them; over 0.5 is high. IDI is the gap between the two groups; under 0.4 "
        "is low. An RMSEA over 0.10 is poor, if it is also 1.5 times what chance alone gives. An unrelated item's "
        "scores do not clearly rise with mastery. Items with a serious fault come first, by their rank."
    )
    if is_sparse:
        meaning += (
            f" With under {FEW_ANSWERS} answers an item's figures come mostly from like items, and raise no flag."
        )
    return Section(
        "Items",
        excerpts.note(len(items), total, "items that most need a look", "the table items"),
        f"The {len(plotted)} items with the lowest IDI are plotted." if 0 < len(plotted) < len(items) else None,
        *(item_plots.expected_scores(plotted) if plotted else ()),
        Table(rows, columns, meaning),
        (Details if len(graded) > _OPEN_ITEMS else Section)("Graded items", item_plots.score_probabilities(graded)),
    )


def _fit(result: FitResult) -> Section:
    fit, pairs = result.fit, result.item_pairs
    interval, support = fit.rmsea2_interval, result.q_matrix_support
    absolute = {
        "SRMSR": fit.srmsr,
        "SRMSR of a single trait": support.single_trait_srmsr if support else None,
        "p against a shuffled Q-matrix": p_value(support.shuffled_p) if support and result.attributes[1:] else None,
        f"RMSEA2 (90%: {' to '.join(map(show, interval))})" if interval else "RMSEA2": fit.rmsea2,
        f"M2, on {fit.m2_df} df": None if fit.m2 is None else f"{fit.m2:,.1f}",
        "p of M2": None if fit.m2_p is None else p_value(fit.m2_p),
    }
    unconstrained = None if fit.ml_deviance == fit.deviance else fit.ml_deviance
    relative = {"Deviance": fit.deviance, "ML deviance": unconstrained, "Parameters": fit.parameters}
    relative |= {"AIC": fit.aic, "BIC": fit.bic, "CAIC": fit.caic}
    residuals: list[Content] = []
    if pairs:
        items = item_plots.worst(result.items, lambda item: item.max_z or 0)
        largest = sorted(pairs, key=lambda pair: -abs(pair.z))[:8]
        columns: Columns = ["items", "persons", Column("observed", "Observed r"), Column("implied", "Implied r"), "z"]
        residuals = [
            f"The {len(items)} items with the largest residuals are plotted."
            if len(items) < len(result.items)
            else None,
            item_plots.residuals(items, pairs),
            Table(largest, [*columns, Column("p", show=p_value)], "The largest residuals. p is for the pair alone."),
        ]
    return Section("Model fit", Figures(absolute), Figures(relative), Section("Pairs of items", *residuals))


def _parameters(result: FitResult, whole: FitResult) -> Section:
    items = result.items
    coefficients = [
        {"item": item.name, **each.to_dict(), "term": " & ".join(each.term) or "intercept"}
        for item in items
        for each in item.coefficients
    ]
    probabilities = [
        {"item": item.name, "attributes": item.attributes, "profile": label}
        | {f"score {score}": probability for score, probability in enumerate(row)}
        for item in items
        for label, row in item.probabilities.items()
    ]
    step = [Column("category", "Step")] if _graded(items) else []
    by_rule = [{"item": item.name, **each.to_dict()} for item in items for each in item.rrum or item.nida or ()]
    summaries: Columns = [
        Column("name", "Item"),
        *(column for key in ("guess", "slip", "idi") for column in (Column(key), Column(f"{key}_se", "SE"))),
        Column("pair_p", "Pair test's p", p_value),
        Column("worst_pair", "Worst with"),
    ]
    return Section(
        "Parameters",
        excerpts.note(len(items), len(whole.items), "items above", "the tables coefficients and probabilities"),
        f"These items are so unlike the rest that they were given a much wider prior: {listing(widened)}."
        if (widened := result.standard_errors.widened if result.standard_errors else ())
        else None,
        Details("Guess, slip and IDI with their errors, and the pair test", Table(items, summaries)),
        Details("Coefficients", Table(coefficients, ["item", *step, "term", "estimate", "se"])),
        Details("Probabilities of each score", Table(probabilities)),
        Details("R-RUM and NIDA parameters", Table(by_rule)),
        Details("Parameters of the attribute structure", Table(result.structure)),
    )


def _method(result: FitResult) -> Section:
    model, estimation, reading = result.model, result.estimation, result.reading
    steps = f", {model.link} link, {model.q_level}-level Q-matrix, {model.effects} effects"
    is_approximate = estimation.inference == "approximate"
    chain = [f"{first} before {second}" for first, second in model.hierarchy]
    dropped = [f"{rows:,} {reason.replace('_', ' ')}" for reason, rows in reading.dropped.items()]
    lines = [
        f"Model: {model.rule.upper()}{steps if _graded(result.items) else ''}; "
        f"{model.structure.replace('_', '-')} profile weights.",
        result.growth and f"Transitions: {model.transitions}, with the items held equal over the occasions.",
        chain and f"Hierarchy: {listing(chain, 30)}.",
        f"Estimated by {'weighted ' if result.weighted else ''}{_METHODS[estimation.method]}"
        f"{', with monotone items' if estimation.monotone else ''}. "
        f"It {'converged' if estimation.converged else 'had not converged'} after "
        f"{count(estimation.iterations, 'iteration')}, and {estimation.agreeing_starts} of "
        f"{count(estimation.starts, 'start')} reached this optimum.",
        is_approximate
        and "Inference is approximate: it passes messages between each person's answers, attributes and one trait.",
        *(
            f"Left out: {heading(each.statistic)}. {each.reason}"
            for each in result.omitted
            if is_approximate or result.growth
        ),
        estimation.draws > 0
        and f"Persons' mastery allows for the estimates' uncertainty, by averaging over {estimation.draws} draws.",
        comparing_persons.sampling_line(result),
        dropped and f"Rows dropped in reading: {listing(dropped, len(dropped))}.",
        reading.ignored_columns and f"Columns ignored: {listing(reading.ignored_columns, 12)}.",
    ]
    return Section("Method", Bullets([line for line in lines if line]))
