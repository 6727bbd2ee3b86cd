"""The verdict on a fit's classifications. Its cuts are rules of thumb for low-stakes use."""

from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import fmean

from cogdx.common.display import count, listing, percent
from cogdx.statistics.fit_result import AttributeReport, FitResult, Level, ModelFit, Verdict

HIGH_ACCURACY, FAIR_ACCURACY = 0.9, 0.8
LEAST_GAIN = 0.02
"""How much more accurate the calls must be than one call for everyone."""
CLOSE_FIT, FAIR_FIT = 0.05, 0.1
"""The cuts for `misfit`."""
CLOSE_RMSEA2 = 0.03
"""A wrong Q-matrix often has an RMSEA2 under CLOSE_FIT, so full trust takes less."""
BEYOND_CHANCE = 1.25
"""An SRMSR is clearly more than sampling error from this many times `chance_srmsr`."""
LEVEL = 0.05
SHUFFLED_LEVEL = 0.001
"""The share of shuffled Q-matrices that may do as well as one that passes."""
CLEAR_AGREEMENT, CLEAR_LEVEL = 0.7, 1e-6
"""A short test has so few shuffles that some restore its Q-matrix. It passes by this agreement, at this level."""
LEAST_COHERENCE = 2.0
PERSONS_PER_PARAMETER = 3
MIS_KEYED_SHARE = 0.001
"""In a large bank, wrong keys that touch no more than this share of the answers do not spoil everybody's calls."""
LEAST_PERSONS = 10
WIDE_BOUNDS = 0.01
SAME_RATE = 0.05


def judge(result: FitResult) -> Verdict:
    """The level is the first for which there is a reason. The reasons for the later ones follow its own."""
    unassessed = list(_unassessed(result))
    reasons: dict[Level, list[str]] = {
        "unreliable": list(_faults(result)),
        "not_assessed": unassessed,
        "uncertain": [] if unassessed else list(_lacking_evidence(result)),
        "guide": list(_doubts(result)),
    }
    level: Level = next((level for level, found in reasons.items() if found), "trusted")
    found = [reason for each in reasons.values() for reason in each]
    support = "the answers support the Q-matrix" if result.attributes[1:] else "the items go together"
    return Verdict(level, tuple(found or [f"The calls are accurate, the model fits, and {support}."]))


def verdict_of(result: FitResult) -> Verdict:
    """A result that an earlier release stored has no verdict, and lacks the evidence for a favourable one."""
    if result.verdict:
        return result.verdict
    if faults := tuple(_faults(result)):
        return Verdict("unreliable", faults)
    return Verdict("not_assessed", ("This fit is from a release that did not test the Q-matrix. Fit it again.",))


def misfit(fit: ModelFit) -> float | None:
    """The worse of SRMSR and RMSEA2, less what chance gives. As they stand, they fail a true model in a small class."""
    if fit.srmsr is None:
        return None
    return max(_beyond_chance(fit.srmsr, fit), _least_rmsea2(fit))


def fits_roughly(fit: ModelFit) -> bool:
    """Whether the misfit is too large for full trust."""
    return (misfit(fit) or 0) > CLOSE_FIT or _least_rmsea2(fit) > CLOSE_RMSEA2


def is_unsettled(attribute: AttributeReport) -> bool:
    """Whether its mastery rate depends on profiles that the test cannot tell apart."""
    least, most = attribute.mastery_bounds
    return most - least > WIDE_BOUNDS


def is_incoherent(attribute: AttributeReport) -> bool:
    """Whether its items go together no more than by chance. Its rate and its calls then come mostly from the prior."""
    return attribute.coherence_z is not None and attribute.coherence_z < LEAST_COHERENCE


def has_sound_rate(result: FitResult, attribute: AttributeReport) -> bool:
    """Whether a page may state its mastery rate as a fact, with no error or warning beside it."""
    return not (is_unsettled(attribute) or is_incoherent(attribute) or verdict_of(result).level == "unreliable")


def is_supported(result: FitResult) -> bool:
    """Whether the Q-matrix beats both a single trait and its own shuffles. With one attribute there is no question."""
    support = result.q_matrix_support
    if len(result.attributes) == 1 or not support:
        return len(result.attributes) == 1
    is_clear = (support.agreement or 0) >= CLEAR_AGREEMENT and support.single_trait_p < CLEAR_LEVEL
    return is_clear or (support.shuffled_p < SHUFFLED_LEVEL and support.single_trait_p < LEVEL)


def _faults(result: FitResult) -> Iterator[str]:
    """Reasons not to rely on anybody's calls."""
    if not result.estimation.converged:
        yield "The estimates did not converge."
    if _persons(result) < LEAST_PERSONS and not _is_anchored(result):
        yield f"With {_sample(result)}, there are too few persons to learn the items from."
    coherences = [each.coherence_z for each in result.attributes if each.coherence_z is not None]
    if sum(coherences) < LEAST_COHERENCE * sqrt(len(coherences)):
        yield "Items that need the same attribute go together no more than by chance."
    if _mis_keyed_share(result) > MIS_KEYED_SHARE:
        yield "An answer key may be wrong."
    if (misfit(result.fit) or 0) > FAIR_FIT:
        yield "The model does not describe the answers."
    if _is_refuted(result):
        yield "The items go together in ways that the Q-matrix explains no better than a shuffled one would."


def _unassessed(result: FitResult) -> Iterator[str]:
    if "reliability" not in result.report:
        yield "Their accuracy was not computed: add reliability to the request's report."
    elif result.fit.srmsr is None and _lacks_pairs(result):
        yield "The Q-matrix was not tested, as the pairs of items are too many: see what was omitted."


def _lacking_evidence(result: FitResult) -> Iterator[str]:
    """Reasons why the calls may not be about the attributes that they name, or are often wrong."""
    if _is_approximate(result) and result.attributes[1:] and not result.q_matrix_support:
        yield (
            "The Q-matrix could not be tested, as nobody answered both items that share an attribute and items that do "
            "not. The calls then rest mostly on a single trait."
        )
    elif not is_supported(result) and not _is_refuted(result):
        yield (
            "The answers do not show that the Q-matrix is better than a shuffled one or a single trait. There may be "
            "too few persons or items to tell, or the attributes may not be distinct."
        )
    elif _is_partly_wrong(result):
        other = ", or the attributes may fall into unrelated clusters" if _is_approximate(result) else ""
        yield f"The model misses much of what a single trait misses, so parts of the Q-matrix may be wrong{other}."
    if broken := [f"{dependent} without {first}" for first, dependent in result.contradicted_prerequisites]:
        yield (
            f"The answers contradict the hierarchy, so the calls are less accurate than they claim. Some persons have "
            f"{listing(broken)}. Remove the pairs in `contradicted_prerequisites` from model.hierarchy."
        )
    if not result.model.hierarchy and (together := result.identifiability.always_together):
        sets = listing([" with ".join(names) for names in together])
        yield f"The same items need {sets}, so the answers cannot say which of them a person has. Merge them."
    if scattered := list(filter(is_incoherent, result.attributes)):
        yield (
            f"The items of {_names(scattered)} do not clearly go together, as happens when nearly nobody or nearly "
            f"everybody has mastered an attribute{', or few have met it' if _is_approximate(result) else ''}."
        )
    if pairs := _closely_correlated(result, same_rate=True):
        yield f"These may be one attribute: {pairs}."
    if weak := [each for each in result.attributes if (each.accuracy or 1) < FAIR_ACCURACY]:
        yield f"Under {percent(FAIR_ACCURACY)} of calls are right on {_names(weak)}."


def _doubts(result: FitResult) -> Iterator[str]:
    """Reasons why the calls should not decide alone."""
    attributes, fit, parameters = result.attributes, result.fit, result.fit.identified_parameters
    if fair := [each for each in attributes if FAIR_ACCURACY <= (each.accuracy or 1) < HIGH_ACCURACY]:
        yield f"Under {percent(HIGH_ACCURACY)} of calls are right on {_names(fair)}."
    # With occasions, an attribute that is first met later has no first rate, and may yet be measured well.
    measured = [each for each in attributes if not result.growth or each.mastery_bounds != (0, 1)]
    if unsettled := list(filter(is_unsettled, measured)):
        yield f"For some persons, no answers to this test could settle {_names(unsettled)}."
    elif result.identifiability.verdict == "not_identified" and not _is_anchored(result):
        yield "The model is not identified, so other estimates would fit the answers as well."
    if 0 < _mis_keyed_share(result) <= MIS_KEYED_SHARE:
        yield "A few answer keys may be wrong."
    is_paired = fit.srmsr is not None or (_is_approximate(result) and "reliability" in result.report)
    if is_paired and (alone := [each for each in attributes if each.coherence_z is None]):
        yield f"No two items that need {_names(alone)} were answered together, so they cannot confirm each other."
    if pairs := _closely_correlated(result, same_rate=False):
        yield f"These may be two levels of one attribute, or one may be a prerequisite of the other: {pairs}."
    if result.q_matrix_support and (alike := result.q_matrix_support.not_distinct):
        yield f"The answers do not show that these are distinct: {listing([f'{a} from {b}' for a, b in alike], 4)}."
    if misfits := [item.name for item in result.items if "poor_fit" in item.flags]:
        suspects = "The hierarchy, the Q-matrix" if result.model.hierarchy else "The Q-matrix"
        yield f"{suspects} or the rule may be wrong for {listing(misfits)}."
    if idle := [
        each for each in attributes if each.accuracy and each.accuracy < _best_guess(result, each) + LEAST_GAIN
    ]:
        yield f"On {_names(idle)}, the same call for everyone would be about as accurate."
    if _is_approximate(result):
        yield "Approximate inference does not test the model's fit as a whole, so misfit could go unseen."
    elif _persons(result) < PERSONS_PER_PARAMETER * parameters:
        yield f"With only {_sample(result)} for {parameters:,} parameters, misfit could go unseen."
    if fits_roughly(fit) and (misfit(fit) or 0) <= FAIR_FIT:
        yield "The model fits only roughly, which also makes the calls less sure."
    checks = ("item_fit",) if _is_approximate(result) else ("item_fit", "population")
    if unchecked := [name for name in checks if name not in result.report]:
        yield f"The report lacks {listing(unchecked)}, which could show a wrong key or attributes that are one."
    if len(attributes) > 1 and result.q_matrix_support and _single_trait_misfit(result) < _srmsr_misfit(fit):
        yield "A single trait explains the items' correlations better than the model does."


def _is_approximate(result: FitResult) -> bool:
    return result.estimation.inference == "approximate"


def _mis_keyed_share(result: FitResult) -> float:
    """The share of the answers that were given to items which look mis-keyed."""
    wrong = sum([item.answered or 0 for item in result.items if "mis_keyed" in item.flags])
    return wrong and wrong / sum([item.answered or 0 for item in result.items])


def _persons(result: FitResult) -> int:
    return round(result.fit.effective_persons or result.persons)


def _sample(result: FitResult) -> str:
    return count(_persons(result), "person" if _persons(result) == result.persons else "effective person")


def _is_anchored(result: FitResult) -> bool:
    """Whether most items are anchors, so that the calls rest mainly on an earlier calibration."""
    return 2 * len(result.estimation.anchors) > len(result.items)


def _is_refuted(result: FitResult) -> bool:
    """Whether the answers hold more than a single trait, and the Q-matrix explains it no better than chance."""
    support = result.q_matrix_support
    if not support or is_supported(result):
        return False
    return support.shuffled_p > LEVEL and (_single_trait_misfit(result) > 0 or bool(support.unexplained))


def _is_partly_wrong(result: FitResult) -> bool:
    """Whether the model misfits, by over half as much as a single trait, as a half-right Q-matrix does."""
    own, support = _srmsr_misfit(result.fit), result.q_matrix_support
    if len(result.attributes) == 1 or not support or (support.agreement or 0) >= CLEAR_AGREEMENT:
        return False
    if support.unexplained is not None:
        return support.unexplained > 1 / 2
    # M2 allows for any values of the parameters, so misfit that it does not see is the prior's and not the Q-matrix's.
    return own > max(CLOSE_FIT, _single_trait_misfit(result) / 2) and (result.fit.m2_p or 0) < LEVEL


def _closely_correlated(result: FitResult, same_rate: bool) -> str:
    rates = {each.name: each.mastery for each in result.attributes}
    pairs = [each.attributes for each in result.population.correlations if each.may_be_one] if result.population else []
    return listing([f"{a} with {b}" for a, b in pairs if (abs(rates[a] - rates[b]) <= SAME_RATE) == same_rate])


def _single_trait_misfit(result: FitResult) -> float:
    support = result.q_matrix_support
    return _beyond_chance(support.single_trait_srmsr or 0, result.fit) if support else 0


def _srmsr_misfit(fit: ModelFit) -> float:
    return _beyond_chance(fit.srmsr or 0, fit)


def _beyond_chance(srmsr: float, fit: ModelFit) -> float:
    chance = fit.chance_srmsr or 0
    return sqrt(srmsr**2 - chance**2) if srmsr > BEYOND_CHANCE * chance else 0.0


def _least_rmsea2(fit: ModelFit) -> float:
    return fit.rmsea2_interval[0] if fit.rmsea2_interval else 0


def _lacks_pairs(result: FitResult) -> bool:
    """Whether something was too costly. A fit over occasions never has M2, and an approximate one tests otherwise."""
    omitted = {each.statistic for each in result.omitted} - ({"m2"} if result.growth else set())
    return bool(omitted) and not _is_approximate(result)


def _best_guess(result: FitResult, attribute: AttributeReport) -> float:
    """The accuracy of making the same call for everyone, or with occasions for everyone at each."""
    over_time = next((each.mastery for each in result.growth if each.attribute == attribute.name), ())
    if rates := [rate for rate in over_time if rate is not None]:
        return fmean(rates if attribute.levels else [max(rate, 1 - rate) for rate in rates])
    return max([level.share for level in attribute.levels] or [attribute.mastery, 1 - attribute.mastery])


def _names(attributes: Sequence[AttributeReport]) -> str:
    return listing([each.name for each in attributes])
