"""Small files that swell far past the limits."""

import gzip


def swollen(start, repeated, times, end=b""):
    """A gzip file may have many members, so one block is compressed and then repeated."""
    return gzip.compress(start) + gzip.compress(repeated * 100_000) * (times // 100_000) + gzip.compress(end)


def with_ids(row, count):
    return gzip.compress(b"".join(row % n for n in range(count)), 1)


OVERSIZED = {
    "JSON rows": lambda: swollen(b'{"items": ["i1", "i2", "i3"], "scores": [', b"[1,0,1],", 53_000_000, b"[1,0,1]]}"),
    "wide JSON rows": lambda: swollen(b"[", b"[" + b"1,0," * 19 + b"1,0],", 6_000_000, b"[1]]"),
    "JSON records": lambda: swollen(b"[", b'{"id":"a","i1":1},', 25_000_000, b"{}]"),
    "JSON Lines": lambda: swollen(b"", b'{"id":"a","i1":1}\n', 25_000_000),
    "47 million CSV rows": lambda: swollen(b"i1,i2,i3\n", b"1,0,1\n", 47_000_000),
    "quoted CSV rows": lambda: swollen(b'"i1","i2"\r', b'"1","0"\r', 47_000_000),
    "one line of commas": lambda: swollen(b"", b"," * 100, 4_300_000),
    "one line of spaces and digits": lambda: swollen(b"", b"1 0 " * 25, 4_300_000),
    "lines of too many spaces": lambda: gzip.compress((b"1 0 " * 20_000 + b"\n") * 100, 1) * 30,
    "an R file": lambda: swollen(b"X\n\0\0", b"\0\0\0\1", 100_000_000),
}
FOR_A_LIVE_ROUTE = {
    "9.7 million rows": lambda: swollen(b"id,i1,i2,i3\n", b"p,1,0,1\n", 9_700_000),
    "9.7 million JSON rows": lambda: swollen(b'{"scores": [', b"[1,0,1],", 9_700_000, b"[1,0,1]]}"),
    "9.7 million JSON ids": lambda: swollen(b'{"persons": [', b'"p",', 9_700_000, b'"p"]}'),
    "9.7 million long rows": lambda: swollen(b"id,item,score\n", b"p,i1,1\n", 9_700_000),
    "a long file of too many persons": lambda: (
        gzip.compress(b"id,item,score\n") + with_ids(b"p%d,i1,1\n", 300_000) * 16
    ),
}
