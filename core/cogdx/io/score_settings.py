"""What a calibration keeps of its fit's request, so that later responses are scored as the fit's were."""

from dataclasses import replace

from cogdx.common.types import Json
from cogdx.io import reading
from cogdx.model.calibration import Calibration
from cogdx.model.data import Sample
from cogdx.scoring.classify import THRESHOLD

COLUMNS = ("id", "group", "item", "score", "occasion")
"""Settings that name a column. A later table need not have it."""
COVARIATE_SETTINGS = ("covariates", "categorical", "covariate_missing")
"""The settings that are kept only if covariates inform the calls."""


def with_score_settings(calibration: Calibration, spec: Json, sample: Sample) -> Calibration:
    """The calibration, with the `read` and `thresholds` of the request that made it."""
    read = spec.get("read", {})
    kept = {name: read[name] for name in (*COLUMNS, "occasions") if name in read}
    kept |= reading.scoring_settings(read, sample.q_matrix)
    options = sample.q_matrix.options
    if left_out := {name: list(options[name].right) for name, _ in calibration.unused if name in options}:
        # Their options are not in the model, and without a key their choices would be refused as scores.
        kept["key"] = dict.fromkeys(sample.q_matrix.items) | kept.get("key", {}) | left_out
    if calibration.covariates:
        # A later table of a few persons may not show that a column holds categories.
        categorical = [each.name for each in sample.responses.covariates if each.categories]
        kept |= {name: read[name] for name in COVARIATE_SETTINGS if name in read}
        kept |= {"covariates": [each.name for each in sample.responses.covariates], "categorical": categorical}
    return replace(calibration, thresholds=spec.get("thresholds", THRESHOLD), read=kept)
