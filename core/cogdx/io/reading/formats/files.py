"""From a file's bytes to a table. The bytes say what the format is; the name is not trusted."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import IO, Any

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io.reading import size_limits
from cogdx.io.reading.formats import counting, frames, json_input, workbook
from cogdx.io.reading.table import Origin

_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(rb'[\xef\xbb\xbf\xfe\xff]*\s*(?:\{\s*["}]|\[\s*[\[\]{"\d])')
_JSON_LINE_END = re.compile(rb"([}\]])[ \t]*[\r\n]\s*(?=[{\[])")
_NO_TABLE = re.compile(
    r"(?i)(^|/)(\.|__MACOSX|$|read_?me|licen[cs]e|codebook)|\.(pdf|docx?|md|html?|png|jpe?g|sps|r|do)$"
)
_UNICODE = ("utf_8", "utf_16", "utf_32")
# A table of digits has too few words to judge an encoding by. With these options the library does not judge: it takes
# the first encoding that the byte-order mark names or that decodes.
_DECODING: Json = {"steps": 1, "chunk_size": 1, "threshold": 100, "preemptive_behaviour": False}


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes = field(repr=False)


def read_file(path: str | PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            size_limits.check_bytes(Path(file.name).stat().st_size)
            return file.read()
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"The file {str(path)[:200]!r} cannot be opened: {reason}. Check its path.") from None


def parse(data: bytes, read: Json | None = None, for_q_matrix: bool = False) -> Any:
    """A table, or the value of a JSON file."""
    read = read or {}
    try:
        stream, member = _unpack(data, read.get("sheet"), for_q_matrix)
        start = stream.read(4096)
        stream.seek(0)
        data_format = next((name for name, (starts, _) in frames.FORMATS.items() if start.startswith(starts)), None)
        is_json = bool(_JSON_START.match(start.replace(b"\0", b"")))
        if data_format or start.startswith(_WORKBOOK_STARTS):
            while stream.read(2**20):
                size_limits.check_bytes(stream.tell(), data_format)
        else:
            counting.check_text(stream, is_json, False if for_q_matrix else "item" in read or None)
        size = stream.tell()
        stream.seek(0)
        data = stream.read(size)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"The compressed file is damaged or locked ({error}). Compress or send it again.") from None
    sheet = None if member else read.get("sheet")
    if data_format:
        parsed = frames.read_data_file(data_format, data, sheet, for_q_matrix)
    elif start.startswith(_WORKBOOK_STARTS):
        parsed = workbook.read_workbook(data, sheet, for_q_matrix)
    else:
        data, encoding = _as_utf8(data, read.get("encoding"))
        if is_json:
            joined, lines = _JSON_LINE_END.subn(rb"\1,", data)
            return json_input.decode_json(b"[%b]" % joined if lines else data, is_counted=True)
        from cogdx.io.reading.formats import delimited  # It imports pyarrow, which is slow to load.

        parsed = delimited.read_delimited(data, encoding)
    parsed.origin.update(member)
    return parsed


def _unpack(data: bytes, sheet: str | None, for_q_matrix: bool) -> tuple[IO[bytes], Origin]:
    """The content as a stream; and, of a zip archive with several files, which one was chosen, as a sheet would be."""
    for start, open_compressed in _COMPRESSIONS.items():
        if re.match(start, data):
            return open_compressed(io.BytesIO(data)), {}
    with suppress(zipfile.BadZipFile):
        if data.startswith(b"PK") and not workbook.format_of(archive := zipfile.ZipFile(io.BytesIO(data))):
            members = [each for each in archive.infolist() if not _NO_TABLE.search(each.filename)]
            sizes = {each.filename: each.file_size for each in members}
            chosen = workbook.choose(sizes, sheet if len(sizes) > 1 else None, for_q_matrix)
            return archive.open(chosen["sheet"]), chosen if len(sizes) > 1 else {}
    return io.BytesIO(data), {}


def _as_utf8(data: bytes, code_page: str | None) -> tuple[bytes, str]:
    if data.isascii() and b"\0" not in data:
        return data, "utf_8"
    import charset_normalizer

    decoded = charset_normalizer.from_bytes(data, cp_isolation=[*_UNICODE, code_page or "cp1252"], **_DECODING).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(
            "The file is in no known format or text encoding. Save it as CSV UTF-8, or set `read.encoding`."
        )
    data = data.removeprefix(b"\xef\xbb\xbf") if decoded.encoding == "utf_8" else str(decoded).encode()
    return data, code_page if code_page and decoded.encoding not in _UNICODE else decoded.encoding
