"""One training in a process of its own. Its arguments are a line of JSON, and it stops when input ends."""

import json
import os
import signal
import sys
import threading

from ...artifacts.errors import VidcapError
from ..console import note
from ..training.api import train


def _stop_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> int:
    arguments = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the last epoch is saved
    try:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
        train(**arguments)
    except (VidcapError, OSError) as error:
        note(" ".join(str(error).splitlines()))
        return 2
    except KeyboardInterrupt:
        note("it was stopped")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
