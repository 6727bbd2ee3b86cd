"""The record of how a file or a request was read."""

from typing import Annotated

from cogdx.common.records import Record, doc


class ReadingSummary(Record, frozen=True):
    """How the responses were read. It holds counts and column names, and never a person's id.

    Every field has its default where nothing was read, as for generated responses.
    """

    format: Annotated[str | None, doc("The format of the source, such as `csv`, `xlsx`, `parquet` or `json`.")] = None
    encoding: Annotated[str | None, doc("The encoding by which a text file was read. Null for other sources.")] = None
    layout: Annotated[str | None, doc("`wide`, `long`, `items_in_rows`, or the name of a platform.")] = None
    rows: Annotated[int | None, doc("The number of rows that were read.")] = None
    persons: Annotated[int | None, doc("The number of persons who were kept.")] = None
    dropped: Annotated[dict[str, int], doc("The number of rows that were left out, by the reason.")] = {}  # noqa: RUF012
    id: Annotated[str | None, doc("The column of ids. Null if persons are named by their rows.")] = None
    matched_by: Annotated[str | None, doc("Whether items were found by `name` or by `position`.")] = None
    ignored_columns: Annotated[tuple[str, ...], doc("The columns that were not used.")] = ()
    ignored_items: Annotated[tuple[str, ...], doc("Up to 100 items of a long file that are not in the Q-matrix.")] = ()
