"""Standard errors of mastery rates, for a sample with few persons for each parameter.

The outer product of N persons' scores has a rank of at most N. Where the parameters are nearly as many, they seem able
to explain every person's mastery by chance, and a rate's error comes out at up to twice its true size. So these errors
come from the rate's own estimating equation: it is the mean of the persons' posterior probabilities of mastery. That
mean varies with the persons who were drawn and with the items' estimates. The rate is also every posterior's prior,
which magnifies both by one over the share of mastery's variance that the answers explain.
"""

import numpy as np
from scipy import sparse

from cogdx.common.types import Floats
from cogdx.statistics.matrices import ratio
from cogdx.statistics.precision.information import Covariance, item_scores, slopes_of
from cogdx.statistics.survey_design import Sampling

PERSONS_PER_PARAMETER = 10
"""With more, the outer product's errors are within about 5% of these, and cost less."""


def small_sample_covariance(covariance: Covariance, sampling: Sampling) -> Floats:
    """The covariance of the groups' rates, each group's attributes together."""
    coordinates = covariance.coordinates
    observed, slopes = coordinates.observed, slopes_of(coordinates)
    shape, size = observed.met.shape, observed.design.size
    explained, unexplained = np.zeros((2, *shape))
    by_person = np.zeros((len(observed.weights), shape[1]))
    totals, gradients = np.zeros((shape[0], 1)), np.zeros((*shape, size))
    for block in observed.blocks():
        group = block.group
        held = observed.scorer.masters[group]
        held = held - observed.scorer.weights[group] @ held
        for run, posterior in observed.posteriors(block):
            weights, means = block.weights[run], posterior @ held
            totals[group] += weights.sum()
            by_person[block.rows[run]] = means
            explained[group] += weights @ means**2
            unexplained[group] += weights @ (posterior @ held**2 - means**2)
            for k in range(shape[1]):
                # The derivative of a posterior mean is the posterior covariance with the scores.
                deviations = posterior * (held[:, k] - means[:, k, None])
                gradients[group, k] += item_scores(slopes, size, deviations, block.scores[run]) @ weights
    columns = observed.groups[:, None] * shape[1] + np.arange(shape[1])
    starts = np.arange(len(by_person) + 1) * shape[1]
    noise = sampling.deviations @ sparse.csr_array(
        (by_person.ravel(), columns.ravel(), starts), (len(by_person), explained.size)
    )
    scales, gradients = ratio(explained + unexplained, explained * totals).ravel(), gradients.reshape(-1, size)
    return ((noise.T @ noise).toarray() + gradients @ covariance.matrix[:size, :size] @ gradients.T) * np.outer(
        scales, scales
    )
