"""Split into `request_fields` and `model_schemas`."""

from cogdx.io.model_schemas import EstimationSchema, FitReference, ItemModelSchema, ModelSchema, Thresholds  # noqa: F401
from cogdx.io.request_fields import Strict, about, choice, load, seed, whole  # noqa: F401
