"""The `cogdx` command: one subcommand for each job kind, `check`, and the service's own commands."""

import gc
import os
import sys
from contextlib import suppress
from typing import TextIO


def main() -> None:
    """The command as a process of its own."""
    # A large job has threads of its own, and the BLAS's would only spin beside them.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    sys.stdout, sys.stderr = _buffered(sys.stdout), _buffered(sys.stderr)
    try:
        # Imports make many objects and no garbage, and collecting among them would take a quarter of a small job.
        gc.disable()
        # Imported only now, since the BLAS reads those variables when numpy loads it.
        from cogdx_service.cli.commands import cogdx

        gc.freeze()
        gc.enable()
        cogdx()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        # Python would search all objects for garbage once more as it exits.
        gc.freeze()
        # A failure to print has been reported already, and Python would report it again as it exits.
        with suppress(OSError):
            sys.stdout.close()


def _buffered(stream: TextIO | None) -> TextIO:
    """The stream with a buffer, without which a partial write would go unnoticed. A stream that was closed is None."""
    if stream is None:
        return open(os.devnull, "w", errors="ignore")
    return open(stream.fileno(), "w", buffering=1, encoding=stream.encoding, errors="backslashreplace", closefd=False)
