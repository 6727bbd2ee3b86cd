"""From a file's bytes to a table. The bytes say what the format is; the name is not trusted."""

import gzip
import io
import re
import zlib
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import limits, names
from cogdx.io.reading.delimited import read_delimited
from cogdx.io.reading.json_form import table_of_json
from cogdx.io.reading.json_text import decode_json
from cogdx.io.reading.table import Table
from cogdx.io.reading.workbook import read_workbook

_UNICODE = ("utf_8", "utf_16", "utf_32")
# A table of digits has too few words to judge an encoding by: left to judge, the library misreads even UTF-8. So it
# is given nothing to judge, and takes the first encoding that the byte-order mark names or that decodes.
_DECODING: Json = {
    "steps": 1,
    "chunk_size": 1,
    "threshold": 100,
    "preemptive_behaviour": False,
}
_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[\]{"\d])')


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes = field(repr=False)


def read_table(upload: Upload, sheet: str | None = None, encoding: str | None = None) -> Table:
    """Parse CSV, TSV, xlsx or JSON, gzipped or not."""
    parsed = parse(upload.data, sheet, encoding=encoding)
    if isinstance(parsed, Table):
        return parsed
    if isinstance(parsed, dict) and isinstance(parsed.get("items"), dict):
        from cogdx.io.reading.q_matrix import table_of_form

        return table_of_form(parsed)
    return table_of_json(parsed)


def read_file(path: str | PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            if Path(file.name).stat().st_size > limits.FILE_BYTES:
                raise limits.too_large()
            return file.read()
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"The file {str(path)[:200]!r} cannot be opened: {reason}. Check its path.") from None


def parse(data: bytes, sheet: str | None = None, for_q_matrix: bool = False, encoding: str | None = None) -> Any:
    """A table, or the value of a JSON file. `encoding` is that of a file which is not Unicode."""
    if len(data) > limits.FILE_BYTES:
        raise limits.too_large()
    if data.startswith(b"\x1f\x8b"):
        data = _expand(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, sheet, for_q_matrix)
    data, used = _as_utf8(data, encoding or "cp1252")
    if encoding and used not in _UNICODE:
        # Under the name that was given, it is not doubted again when a job reads the stored table.
        used = encoding
    if _JSON_START.match(data):
        if used == "cp1252":
            names.check_legible([data.decode()], {"encoding": used}, None)
        return decode_json(data)
    table = read_delimited(data)
    table.origin["encoding"] = used
    return table


def _expand(data: bytes) -> bytes:
    """Measured first and kept second, so that a file that swells past the limit takes no memory."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while file.read(2**20):
                if file.tell() > limits.FILE_BYTES:
                    raise limits.too_large()
            size = file.tell()
            file.seek(0)
            return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The gzip file is damaged ({error}). Compress or send it again.") from None


def _as_utf8(data: bytes, code_page: str) -> tuple[bytes, str]:
    import charset_normalizer

    decoded = charset_normalizer.from_bytes(data, cp_isolation=[*_UNICODE, code_page], **_DECODING).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(
            "The file is not text in a known encoding, or holds NUL bytes. Save it as CSV UTF-8 or xlsx, or give its "
            "code page in `read.encoding`."
        )
    return str(decoded).encode(), decoded.encoding
