"""A rule, a structure and an inference that are defined here, each in one place, work throughout the package."""

from itertools import pairwise

import numpy as np
import pytest

import cogdx
from cogdx import InputError, document
from cogdx.common import bits, radix
from cogdx.engine.inference import ExactInference
from cogdx.engine.lanes import ABSENT
from cogdx.estimation.em_run import EmRun
from cogdx.estimation.fitting import estimate
from cogdx.estimation.objective import Objective
from cogdx.estimation.patterns import find_patterns
from cogdx.estimation.population import ProfileWeights, pack, unit_cells
from cogdx.estimation.readout import calibration_at
from cogdx.estimation.starts import Starts
from cogdx.model.answers import Answers
from cogdx.model.data import QMatrix, Responses, Sample
from cogdx.model.design import build_design
from cogdx.model.rules import RULES, Rule
from cogdx.model.specification import Estimation, Model
from cogdx.model.structures import STRUCTURES, LogLinear
from cogdx.scoring.counts import expected_counts
from cogdx.scoring.posterior import scorer_of
from tests.core import twin
from tests.core.test_laws import ML, deviance

MODEL = {"rule": "log_dina", "structure": "chain"}


class Chain(LogLinear):
    """A Markov chain: each attribute depends on its neighbours alone."""

    def interactions(self):
        return pairwise(range(self.attributes))


@pytest.fixture
def added(monkeypatch):
    monkeypatch.setitem(RULES, "log_dina", Rule(terms="all", scale="log"))
    monkeypatch.setitem(STRUCTURES, "chain", Chain)


@pytest.fixture
def test():
    return twin.make_test(3, items=12, persons=800, top=1)


def test_names_are_refused_until_they_are_added(test):
    for field, name in MODEL.items():
        with pytest.raises(InputError, match=f"model.{field}"):
            cogdx.fit(*test, model={field: name})


def test_the_added_rule_is_dina_on_another_scale(added, test):
    assert deviance(test, {"rule": "log_dina"}) == pytest.approx(deviance(test, {"rule": "dina"}), abs=1e-3)


def test_the_added_structure_is_a_markov_chain(added, test):
    weights = cogdx.fit(*test, model=MODEL, report=[]).outcome.calibration.weights.reshape(2, 2, 2)
    middle = weights.sum(axis=(0, 2), keepdims=True)
    np.testing.assert_allclose(weights, weights.sum(0, keepdims=True) * weights.sum(2, keepdims=True) / middle)
    deviances = [deviance(test, {"structure": name}) for name in ("loglinear", "chain", "independent")]
    assert deviances[0] + 1 < deviances[1] < deviances[2] - 1


def test_they_are_reported(added, test):
    fitted = cogdx.fit(*test, model=MODEL)
    result = fitted.to_dict()
    assert result["fit"]["deviance"] == pytest.approx(twin.deviance(result, test[0]))
    assert result["fit"]["parameters"] == 2 * 12 + 3 + 2
    assert [each["term"] for each in result["structure"]] == [["a0"], ["a1"], ["a2"], ["a0", "a1"], ["a1", "a2"]]
    assert all(each["se"] > 0 for each in result["structure"] + result["items"][0]["coefficients"])
    assert not any(item.get("rrum") or item.get("nida") for item in result["items"])
    assert "log_dina" in fitted.to_html().lower()


def test_they_are_dumped_loaded_and_scored(added, test):
    fitted = cogdx.fit(*test, model=MODEL, report=[])
    dumped = document.dump(fitted.outcome.calibration)
    assert document.dump(document.load(dumped)) == dumped
    expected = twin.posterior(fitted.to_dict(), test[0]) @ twin.digits(fitted.to_dict())
    np.testing.assert_allclose(cogdx.score(test[0], dumped).outcome.profiles.mastery, expected, atol=1e-9)


def test_they_are_simulated(added, test):
    generated = cogdx.generate(q_matrix=test[1], model=MODEL, persons=20_000)
    truth = generated.outcome.calibration
    found = cogdx.fit(generated.responses, test[1], model=MODEL, estimation=ML, report=[]).outcome.calibration
    np.testing.assert_allclose(found.weights, truth.weights, atol=0.02)
    np.testing.assert_allclose(found.probabilities[0], truth.probabilities[0], atol=0.03)


def test_structures_know_which_others_they_contain(added):
    each = {name: structure((0, 0, 0), (2, 2, 2)) for name, structure in STRUCTURES.items()}
    within = {name: {other for other in each if other != name and each[name].contains(each[other])} for name in each}
    assert within == {
        "saturated": {"independent", "chain", "loglinear", "higher_order", "sequential"},
        "loglinear": {"independent", "chain"},
        "chain": {"independent"},
        "higher_order": {"independent", "sequential"},
        "sequential": {"independent", "higher_order"},
        "independent": set(),
    }


class DenseInference(ExactInference):
    """The E-step by its definition, with a class for each profile."""

    cost = 1

    def __init__(self, units, levels, blocks):
        self.class_of, self.blocks, self.places, first = np.arange(np.prod(levels)), blocks, [], 0
        for unit in units:
            cells = np.frombuffer(unit.labels, np.int32)[radix.reduce(self.class_of, unit.attributes, levels)]
            self.places.append(first + cells * unit.categories)
            first += unit.cells * unit.categories

    def _likelihoods(self, probabilities):
        """For each block, its answers and its (persons, profiles) likelihoods."""
        blocks = self.blocks
        for block, persons in enumerate(blocks.weights):
            entries = range(*blocks.entry_start[block : block + 2])
            answers = [(blocks.codes[e] != ABSENT, blocks.codes[e], self.places[blocks.entry_unit[e]]) for e in entries]
            likelihoods = np.ones((len(persons), len(self.class_of)))
            for given, codes, places in answers:
                likelihoods[given] *= probabilities[places + codes[given, None]]
            yield blocks.groups[block], persons, answers, likelihoods

    def expect(self, probabilities, weights, sums):
        sums[:] = 0
        slopes = sums[len(probabilities) : -1].reshape(weights.shape)
        for group, persons, answers, likelihoods in self._likelihoods(probabilities):
            marginal = likelihoods @ weights[group]
            shares = likelihoods * (persons / marginal)[:, None]
            for given, codes, places in answers:
                np.add.at(sums, places + codes[given, None], shares[given] * weights[group])
            slopes[group] += shares.sum(axis=0)
            sums[-1] += persons @ np.log(marginal)

    def leave_one_out(self, probabilities, weights, counts):
        found = []
        for group, _, _, likelihoods in self._likelihoods(probabilities):
            ratios = likelihoods / (likelihoods @ weights[group])[:, None]
            found.append([ratios @ counts[group], ratios**2 @ weights[group]])
        return np.array(found)


class DenseProfileWeights(ProfileWeights):
    def inference(self, layout, patterns):
        return DenseInference(unit_cells(self.design, layout), self.design.levels, pack(layout, patterns))


def as_sample(test):
    responses, q_matrix = test
    scores = np.nan_to_num(np.array(responses["scores"], float), nan=-1).astype(np.int8)
    items = {name: tuple(map(bits.mask_of, steps)) for name, steps in q_matrix["items"].items()}
    return Sample(
        Responses(tuple(items), responses["persons"], Answers.from_dense(scores)),
        QMatrix(tuple(q_matrix["attributes"]), items),
    )


@pytest.mark.parametrize("model", [{}, {"link": "adjacent", "structure": "higher_order"}], ids=str)
def test_another_inference_drives_the_same_loop_to_the_same_fit(model):
    arguments = as_sample(twin.make_test(4)), Model.from_dict(model), Estimation(starts=1, tolerance=1e-9)
    tree = estimate(*arguments)
    dense = estimate(*arguments, population=DenseProfileWeights(tree.calibration.design))
    assert dense.converged
    np.testing.assert_allclose(dense.prior.profile_counts, tree.prior.profile_counts, rtol=1e-6)
    assert dense.deviance == pytest.approx(tree.deviance, abs=1e-4)
    np.testing.assert_allclose(dense.calibration.coefficients, tree.calibration.coefficients, atol=1e-3)


def test_shrunk_weights_are_the_expected_counts_plus_the_pseudo_counts():
    sample = as_sample(twin.make_test(5, persons=100))
    design, towards = build_design(sample.q_matrix, Model()), np.arange(1.0, 9)[None] / 36
    objective = Objective(ProfileWeights(design), find_patterns(design, sample.responses), Estimation("ml"))
    objective.shrink_weights(towards, 40)
    run = EmRun(objective, Starts(objective).default()).advance(1e-10, 5000, lambda _: None)
    found = calibration_at(objective, run.point)
    counts = expected_counts(found, sample.responses).classes[:, scorer_of(found).class_of]
    np.testing.assert_allclose(found.weights, (counts + 40 * towards) / 140, atol=1e-5)
