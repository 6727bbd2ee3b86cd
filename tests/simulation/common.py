import json
from pathlib import Path

import numpy as np

import cogdx
from cogdx.io.reading import read_q_matrix
from cogdx.model.calibration import Calibration
from cogdx.model.design import build_design
from cogdx.model.specification import Model
from cogdx.simulation.item_parameters import draw_coefficients
from cogdx.simulation.profile_weights import draw_weights

EXAMPLES = Path(__file__).parents[2] / "examples"
VECTORS = ([1, 0], [0, 1], [1, 1])
RIGHT_WRONG = {"attributes": ["a", "b"], "items": {f"i{j + 1}": VECTORS[j % 3] for j in range(9)}}
GRADED = {
    "attributes": ["a", "b"],
    "items": {**RIGHT_WRONG["items"], "g1": [[1, 0], [0, 1]], "g2": [[0, 1], [1, 1]]},
}


def example(name):
    return json.loads((EXAMPLES / f"gao-{name}.json").read_text())


def design_of(q_matrix=GRADED, **model):
    return build_design(read_q_matrix(q_matrix), Model.from_dict(model))


def drawn(design, seed=1, profiles="uniform", **parameters):
    rng = np.random.default_rng(seed)
    coefficients = draw_coefficients(design, parameters, rng, "parameters")
    return Calibration(design, coefficients, draw_weights(design, profiles, rng, "profiles")[None])


def items_of(q_matrix=GRADED, model=None, **parameters):
    """The true items by name, through the public request."""
    result = cogdx.generate(q_matrix, model=model, parameters=parameters, persons=1).to_dict()
    return {item["name"]: item for item in result["items"]}


def study(q_matrix=GRADED, **request):
    return cogdx.simulate(q_matrix, **{"persons": [200], "replications": 4, **request}).to_dict()
