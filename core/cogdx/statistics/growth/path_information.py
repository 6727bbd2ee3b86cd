"""The covariance of a fit over occasions. A person is one observation, however many rows they have.

The information is the outer product of persons' score vectors. With few persons for each parameter that has too low a
rank, and the errors come out far too large. It is then taken over persons who are simulated from the estimates, in the
real persons' groups and with their patterns of missing answers, which gives the expected information.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from cogdx.common import radix
from cogdx.common.types import Bools, Floats, Ints
from cogdx.engine import splits
from cogdx.engine.path_inference import posterior_batches
from cogdx.engine.sampling_kernels import draw_answers
from cogdx.estimation.fitting import Estimate
from cogdx.estimation.path_population import PRIOR_SD, weights_by_person
from cogdx.model.answers import MISSING
from cogdx.model.calibrated_transitions import origins
from cogdx.model.data import Responses
from cogdx.model.histories import Histories
from cogdx.model.transitions import Markov
from cogdx.scoring.paths import path_scorer_of
from cogdx.statistics.observed import Observed
from cogdx.statistics.precision import information
from cogdx.statistics.precision.coordinates import OCCUPIED, Coordinates
from cogdx.statistics.precision.information import Covariance
from cogdx.statistics.survey_design import Sampling

PERSONS_PER_PARAMETER = 10
"""With fewer, persons are simulated."""
LEAST_SIMULATED = 4_000
"""Their sampling error then moves a standard error by about 2%."""
BATCH_CELLS = 1 << 21
"""About how many answers are simulated at a time."""


class PathCoordinates(Coordinates):
    """The items' coordinates, the first occasion's weights, and then the logits of each group's splits."""

    def __init__(self, sittings: Observed, first: Observed, anchors: Collection[str]) -> None:
        """A profile that nobody has at the `first` occasion may be common later, so all `sittings` judge the items."""
        super().__init__(sittings, anchors)
        self.observed, self.weights, self.size = first, [], first.design.size
        for group in range(len(first.calibration.weights)):
            self.weights.append(self._weights(group))
            self.size = self.weights[-1].span.stop
        assert first.calibration.transitions
        self.transitions, self.chances = first.calibration.transitions, first.calibration.transitions.chances
        self.free = [np.flatnonzero(own) for own in self._is_free(sittings.persons)]
        """For each group, the splits that are coordinates."""
        self.split_starts = self.size + np.cumsum([0, *map(len, self.free)])
        self.size = int(self.split_starts[-1])

    def _is_free(self, sittings: int) -> Bools:
        """A move that hardly anybody makes is at the boundary, as such a profile is, and is taken as known."""
        own, calibration = self.transitions, self.observed.calibration
        moves = (own.tables * origins(calibration)).reshape(own.flat.shape)
        persons = sittings / len(own.occasions) * np.array(calibration.group_shares)[:, None]
        steps = len(own.occasions) - 1 if own.is_open_ended else 1
        return persons * steps * splits.gather(own.splits, moves).min(axis=2) >= OCCUPIED

    def population_scores(self, group: int, first: Floats, moves: Floats) -> Floats:
        """(persons, coordinates after the items') from their first occasion's posteriors and their expected moves."""
        own, scorer, items = self.weights[group], self.observed.scorer, self.observed.design.size
        scores, posterior = np.zeros((len(first), self.size)), scorer.class_sums(first)
        if own.slopes is None:
            scores[:, own.span] = (posterior - scorer.weights[group])[:, own.classes]
        else:
            scores[:, own.span] = posterior @ own.slopes
        free = self.free[group]
        counts, chances = splits.gather(self.transitions.splits[free], moves.copy()), self.chances[group, free]
        own_splits = slice(*self.split_starts[group : group + 2])
        scores[:, own_splits] = counts[..., 1] * chances[:, 0] - counts[..., 0] * chances[:, 1]
        return scores[:, items:]


def simulated_copies(persons: int, parameters: int) -> int:
    """How many simulated persons stand for each real one, or 0 if the real ones are enough."""
    wanted = PERSONS_PER_PARAMETER * parameters
    return 0 if persons >= wanted else -(-max(wanted, LEAST_SIMULATED) // persons)


def path_covariance(
    coordinates: PathCoordinates, fitted: Estimate, responses: Responses, histories: Histories, sampling: Sampling
) -> Covariance:
    """With weights or clusters it is a sandwich. `sampling` is of the persons, in the order of the fit's patterns."""
    weights = weights_by_person(fitted.patterns, histories)
    copies, is_weighted = simulated_copies(fitted.persons, coordinates.size), np.ptp(fitted.patterns.weights) > 0
    samples = _simulated(fitted, responses, histories, copies) if copies else [(responses, histories, np.ones(1))]
    totals = np.zeros((1 + is_weighted, coordinates.size, coordinates.size))
    for own, whose, corrections in samples:
        each = np.resize(weights, whose.count)
        for scores, persons in _scores(coordinates, own, whose, each):
            scores *= np.sqrt(np.resize(corrections, whose.count)[persons, None] * (persons[:, None] >= 0))
            for total in totals:
                scores *= np.sqrt(each[persons, None])
                total += scores.T @ scores
    totals /= max(copies, 1)
    if sampling.is_complex:
        place = np.zeros(histories.count, int)
        place[histories.persons[fitted.patterns.rows]] = np.arange(fitted.persons)
        sums, deviations = np.zeros((sampling.deviations.shape[0], coordinates.size)), sampling.deviations.tocsc()
        for scores, persons in _scores(coordinates, responses, histories, weights):
            sums += deviations[:, place[persons[persons >= 0]]] @ scores[persons >= 0]
        totals = np.array([totals[0], sums.T @ sums])
    # The scores of a coefficient at its boundary have no mean of 0, and would inflate the others' errors.
    edge = np.flatnonzero(coordinates.at_boundary)
    totals[:, edge] = totals[:, :, edge] = 0
    if fitted.prior:
        totals += information.prior_curvature(coordinates, fitted.prior)
        # Other transitions are shrunk towards a chain that was fitted to the same persons, which adds no information.
        if isinstance(coordinates.transitions, Markov):
            np.einsum("tii->ti", totals)[:, coordinates.split_starts[0] :] += PRIOR_SD**-2
    return information.inverted(coordinates, totals[0], totals[1] if len(totals) > 1 else None)


def _scores(
    coordinates: PathCoordinates, responses: Responses, histories: Histories, weights: Floats
) -> Iterator[tuple[Floats, Ints]]:
    """Yields (persons, coordinates) score vectors of those who have a weight, and whose each is, or -1 for nobody."""
    observed, slopes = coordinates.observed, information.slopes_of(coordinates)
    scorer, items = observed.scorer, observed.design.size
    own_paths = path_scorer_of(observed.calibration)
    paths, answers = own_paths.pack(responses, histories, weights), scorer.align(responses)
    model = scorer.tree, paths, own_paths.chain, *own_paths.estimates
    for runs, posterior, moves in posterior_batches(*model, extra_cells=coordinates.size):
        observed.on_block()
        firsts = paths.starts[runs]
        rows = paths.blocks.rows[firsts[0] : paths.starts[runs.stop]].ravel()
        given = answers.take(rows.clip(0)).dense()
        given[rows < 0] = MISSING
        by_row = information.item_scores(slopes, items, scorer.class_sums(_by_person(posterior)), given)
        by_run = np.add.reduceat(by_row.reshape(items, len(posterior), -1), firsts - firsts[0], axis=1).swapaxes(0, 1)
        owners = np.where(rows < 0, -1, histories.persons[rows]).reshape(len(posterior), -1)
        persons = np.maximum.reduceat(owners, firsts - firsts[0])
        for group in np.unique(paths.blocks.groups[firsts]).tolist():
            own = paths.blocks.groups[firsts] == group
            first = posterior[firsts[own] - firsts[0]]
            others = coordinates.population_scores(group, _by_person(first), _by_person(moves[own]))
            yield np.hstack([_by_person(by_run[own]), others]), persons[own].ravel()


def _by_person(lanes: Floats) -> Floats:
    """(blocks, values, their persons) to (persons, values)."""
    return lanes.mT.reshape(-1, lanes.shape[1])


def _simulated(
    fitted: Estimate, responses: Responses, histories: Histories, copies: int
) -> Iterator[tuple[Responses, Histories, Floats]]:
    """Samples that hold this many copies of every person, with new answers, and the copies' importance weights."""
    calibration, rng = fitted.calibration, np.random.default_rng(fitted.estimation.seed)
    design, tables = calibration.design, calibration.probabilities
    real = replace(responses.select(design.item_names), persons=())
    items = np.concatenate(tables, axis=None), np.array([table.shape for table in tables]), design.item_attributes
    at_once = max(BATCH_CELLS // (len(real.answers) * len(tables)), 1)
    for done in range(0, copies, at_once):
        copy, row = np.divmod(np.arange(min(at_once, copies - done) * len(real.answers)), len(real.answers))
        row, own = histories.order[row], real.take(histories.order[row])
        whose = Histories(histories.persons[row] + copy * histories.count, histories.occasions[row], histories.names)
        levels, corrections = _draw_paths(fitted, whose.largest(fitted.patterns.groups[row]), len(whose.names), rng)
        scores = np.empty(own.answers.shape, np.int8)
        draw_answers(*items, levels[whose.occasions, whose.persons], rng.random(scores.shape[::-1]), 0.0, scores)
        yield (
            replace(own, answers=replace(own.answers, scores=scores[own.answers.rows(), own.answers.items])),
            whose,
            corrections,
        )


def _draw_paths(fitted: Estimate, groups: Ints, occasions: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """(occasions, persons, attributes) for persons of these groups, and each one's importance weight.

    What is known of a rare path comes from the few who take it, so where each path is a parameter, all must be drawn.
    """
    own, digits = fitted.calibration.transitions, radix.digits(fitted.calibration.design.levels)
    assert own
    levels, corrections = np.empty((occasions, len(groups), digits.shape[1]), np.int8), np.ones(len(groups))
    for group, weights in enumerate(fitted.calibration.weights):
        members, allowed = np.flatnonzero(groups == group), own.chain.allowed
        if isinstance(own, Markov):
            levels[:, members] = own.draw(
                digits[rng.choice(len(weights), len(members), p=weights)], occasions, group, rng
            )
            continue
        chances = (weights[allowed, None] * own.tables[group]).ravel()
        proposal = (chances / chances.sum() + 1 / len(chances)) / 2
        paths = rng.choice(len(chances), len(members), p=proposal)
        levels[:, members] = digits[allowed[np.array(np.unravel_index(paths, [len(allowed)] * occasions))]]
        corrections[members] = chances[paths] / proposal[paths]
    return levels, corrections
