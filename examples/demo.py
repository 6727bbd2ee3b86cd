"""What `make run` does: start the service, fit the example through its queue, and go on serving.

The arguments are those of `cogdx serve`.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

COGDX = [sys.executable, "-m", "cogdx_service.cli"]
EXAMPLE = [os.path.relpath(Path(__file__).with_name(name)) for name in ("responses.csv", "q.csv")]


def main() -> int:
    running: list[subprocess.Popen] = []
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        for process in running:
            process.terminate()

    def start(*arguments: str, **settings) -> subprocess.Popen:
        running.append(subprocess.Popen([*COGDX, *arguments], **settings))
        if stopping:
            stop()
        return running[-1]

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    environment = {"COGDX_LOG_LEVEL": "warning", **os.environ}
    service = start("serve", *sys.argv[1:], env=environment, stdout=subprocess.PIPE, text=True)
    try:
        for line in service.stdout:
            print(line, end="", flush=True)
            if serving := re.match(r"Open (http://\S+)/ in a browser", line):
                command = ["fit", *EXAMPLE, "--server", serving[1], "--table", "attributes"]
                print(f"\n$ cogdx {' '.join(command)}\n", flush=True)
                start(*command).wait()
                if not stopping:
                    print(f"\nStill serving at {serving[1]}. Open it in a browser. Ctrl-C stops it.", flush=True)
    except BaseException:
        stop()
        raise
    finally:
        service.wait()
    return 0 if stopping else service.returncode


if __name__ == "__main__":
    sys.exit(main())
