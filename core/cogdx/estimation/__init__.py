"""From a sample and a model to estimates: starting values, priors and the search for the optimum."""
