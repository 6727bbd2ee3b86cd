"""How the persons were sampled, and what that means for a variance and its degrees of freedom.

To first order an estimate's error is a weighted sum of what each person contributes. Its variance is then a sum of
squares over *units* that vary independently: the persons themselves, their clusters, or a survey's replicates.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from cogdx.common import limits
from cogdx.common.display import listing
from cogdx.common.errors import InputError
from cogdx.common.types import Floats, Ints
from cogdx.model.data import Responses
from cogdx.statistics.answered import Answered
from cogdx.statistics.matrices import ratio

WORKING_CORRELATION = 0.1
"""The correlation within a cluster that degrees of freedom assume. It matters only where clusters differ in size."""
RUN_PERSONS = 4096
"""About how many persons' clusters are summed at a time."""


class Sampling:
    """Persons who were sampled one by one."""

    is_complex = False
    """Whether the errors of the persons depend on each other."""

    def __init__(self, observed: Answered) -> None:
        self.observed, self.weights = observed, observed.weights

    @cached_property
    def units(self) -> Ints:
        """(all rows,) each person's unit, numbered from 0. It means nothing for a person who does not count."""
        return np.arange(len(self.weights))

    @cached_property
    def sums(self) -> sparse.csr_array:
        """(units, all rows) it turns the persons' contributions into the units' weighted sums."""
        rows = self.observed.rows
        return sparse.csr_array(
            (self.weights[rows], (self.units[rows], rows)), (self.units[rows].max() + 1, len(self.weights))
        )

    @property
    def deviations(self) -> sparse.sparray:
        """(units, all rows) the same, scaled so that the sum of squares is the variance of a calibration's estimate."""
        return self.sums

    @property
    def df(self) -> float:
        """The degrees of freedom of an error that rests on all the persons."""
        return np.inf

    def runs(self) -> Iterator[tuple[slice, Ints]]:
        """Runs of consecutive rows of `deviations`, each with the rows of the persons who are in it."""
        yield slice(None), self.observed.rows

    def leverages(self, rows: Ints, matrix: Floats, contrasts: Floats) -> tuple[Floats, Floats]:
        """For the (contrasts, terms) of a regression on these rows' (rows, terms) matrix, the units' (units, contrasts)
        leverages, and the (contrasts,) degrees of freedom.

        A unit pulls the fit towards itself, so its squared sum is too small by its leverage (Bell & McCaffrey 2002).
        The degrees of freedom are Satterthwaite's: few if a few units hold most of what is known of a contrast.
        """
        sums, weights = self.sums[:, rows], self.weights[rows]
        inverse = np.linalg.pinv(matrix.T * weights @ matrix, hermitian=True)
        leverages, df = np.empty((sums.shape[0], len(contrasts))), np.empty(len(contrasts))
        for j, contrast in enumerate(contrasts):
            reach = matrix @ (inverse @ contrast)
            pulls = sums @ (matrix * reach[:, None])
            leverages[:, j] = ratio((pulls @ inverse * pulls).sum(axis=1), sums @ reach**2).clip(0, 1)
            variances = (1 - WORKING_CORRELATION) * (sums @ (weights * reach**2))
            variances += WORKING_CORRELATION * (sums @ reach) ** 2
            shares = variances / variances.sum()
            df[j] = (1 - shares @ leverages[:, j]) / (shares @ shares)
        return leverages, df

    def regression_deviations(
        self, rows: Ints, matrix: Floats, contrasts: Floats, contributions: Floats
    ) -> tuple[Floats, Floats]:
        """From (all rows, responses, contrasts) contributions to a regression's estimates, the (units, responses,
        contrasts) deviations whose products sum to their covariance, and the (contrasts,) degrees of freedom."""
        leverages, df = self.leverages(rows, matrix, contrasts)
        return _summed(self.sums, contributions) / np.sqrt(1 - leverages).clip(1e-3)[:, None], df

    def group_df(self, contrasts: Floats) -> Floats:
        """The degrees of freedom of these (contrasts, groups) among the groups' rates."""
        return np.full(len(contrasts), self.df)


class Clustered(Sampling):
    """Whole clusters were sampled, with replacement or as a small share of all."""

    is_complex = True

    @cached_property
    def units(self) -> Ints:
        clusters, rows = self.observed.responses.clusters, self.observed.rows
        assert clusters is not None
        return np.unique(clusters[rows]).searchsorted(clusters)

    @cached_property
    def deviations(self) -> sparse.csr_array:
        """Each group has its own rates, so a cluster's leverage is its share of the group."""
        rows, groups = self.observed.rows, self.observed.groups[self.observed.rows]
        cells = np.unique(self.units[rows] * (groups.max() + 1) + groups, return_inverse=True)[1]
        shares = np.bincount(cells, self.weights[rows])[cells] / np.bincount(groups, self.weights[rows])[groups]
        scaled = self.weights[rows] / np.sqrt(1 - shares).clip(1e-3)
        return sparse.csr_array((scaled, (self.units[rows], rows)), self.sums.shape)

    @cached_property
    def df(self) -> float:
        return float(self.group_df(np.array([self.observed.calibration.group_shares]))[0])

    def group_df(self, contrasts: Floats) -> Floats:
        rows = self.observed.rows
        return self.leverages(rows, np.eye(contrasts.shape[1])[self.observed.groups[rows]], contrasts)[1]

    def runs(self) -> Iterator[tuple[slice, Ints]]:
        starts = self.sums.indptr
        edges = np.unique([*starts.searchsorted(np.arange(0, starts[-1], RUN_PERSONS)), len(starts) - 1]).tolist()
        for first, end in pairwise(edges):
            yield slice(first, end), np.sort(self.sums.indices[starts[first] : starts[end]])


class Replicated(Sampling):
    """The survey's replicate weights say how its sample varies."""

    is_complex = True

    @cached_property
    def deviations(self) -> sparse.csc_array:
        """Every replicate may hold every person, so it is laid out to be read person by person."""
        responses = self.observed.responses
        assert responses.replicates
        full = np.ones(len(self.weights)) if responses.weights is None else responses.weights
        shifts = (responses.replicates.weights.T - full) * ratio(self.weights, full)
        return sparse.csc_array(shifts * np.sqrt(responses.replicates.factor))

    @cached_property
    def df(self) -> float:
        """The number of independent replicates, which is that of the zones or strata."""
        deviations = self.deviations.toarray()
        return float(np.linalg.matrix_rank(deviations @ deviations.T, hermitian=True))

    def regression_deviations(
        self, rows: Ints, matrix: Floats, contrasts: Floats, contributions: Floats
    ) -> tuple[Floats, Floats]:
        return _summed(self.deviations, contributions), self._contrast_df(rows, matrix, contrasts)

    def group_df(self, contrasts: Floats) -> Floats:
        rows = self.observed.rows
        return self._contrast_df(rows, np.eye(contrasts.shape[1])[self.observed.groups[rows]], contrasts)

    def _contrast_df(self, rows: Ints, matrix: Floats, contrasts: Floats) -> Floats:
        """Satterthwaite's, from the replicates' covariance if persons were independent. A kind of person who is found
        in few zones has few."""
        deviations = self.deviations[:, rows].toarray()
        inverse = np.linalg.pinv(matrix.T * self.weights[rows] @ matrix, hermitian=True)
        df = np.empty(len(contrasts))
        for j, contrast in enumerate(contrasts):
            scaled = deviations * (matrix @ (inverse @ contrast))
            covariance = scaled @ scaled.T
            df[j] = np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-300)
        return np.minimum(df, self.leverages(rows, matrix, contrasts)[1])


def sampling_of(observed: Answered) -> Sampling:
    responses = observed.responses
    return (Replicated if responses.replicates else Sampling if responses.clusters is None else Clustered)(observed)


def check_clusters(responses: Responses) -> None:
    """Raises InputError unless the persons, and each of their groups, are spread over at least two clusters."""
    if responses.clusters is None:
        return
    counted = responses.counted_rows()
    groups = np.zeros(len(counted), int) if responses.groups is None else responses.groups
    cells = np.unique(responses.clusters[counted].astype(np.int64) * limits.GROUPS + groups[counted])
    if len(np.unique(cells // limits.GROUPS)) < 2:
        raise InputError(
            "All the persons are in one cluster, which cannot show how clusters vary. Remove read.cluster, and the "
            "errors are then about that cluster alone.",
            "read.cluster",
        )
    if alone := [repr(responses.group_names[g]) for g in np.flatnonzero(np.bincount(cells % limits.GROUPS) == 1)]:
        raise InputError(
            f"These groups each lie in one cluster: {listing(alone)}. A group's difference cannot then be told from "
            "its cluster's. Merge groups, or remove read.cluster to compare these particular clusters.",
            "read.cluster",
        )


def _summed(sums: sparse.csr_array, contributions: Floats) -> Floats:
    return (sums @ contributions.reshape(len(contributions), -1)).reshape(-1, *contributions.shape[1:])
