"""The one reader of responses and Q-matrices, for the service, the command line and the library.

A source becomes a `Table` of cells (`inputs`, `formats`), whose layout is recognised (`layouts`, `platforms`). Its rows
are then chosen (`attempts`) and scored (`responses`, `marking`, `top_scores`). `reader` runs these steps in order,
and `sample` joins its responses to a Q-matrix (`q_matrix`) and checks the two together (`sample_checks`).
"""

from cogdx.io.reading.answer_keys import with_key
from cogdx.io.reading.fields import QMatrixField, ReadSchema, ResponsesField
from cogdx.io.reading.formats.files import Upload
from cogdx.io.reading.formats.json_input import decode_json
from cogdx.io.reading.marking import scoring_settings
from cogdx.io.reading.previews import Preview, preview
from cogdx.io.reading.q_matrix import read_q_matrix, read_table
from cogdx.io.reading.sample import read_responses, read_sample
from cogdx.io.reading.table import Table
from cogdx.io.reading.top_scores import declare_top_scores

__all__ = [
    "Preview", "QMatrixField", "ReadSchema", "ResponsesField", "Table", "Upload", "declare_top_scores",
    "decode_json", "preview", "read_q_matrix", "read_responses", "read_sample", "read_table",
    "scoring_settings", "with_key",
]  # fmt: skip
