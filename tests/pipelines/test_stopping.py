import subprocess
import sys

SCRIPT = """
from vidcap.pipelines.commands.common import new_parser, run

class HalfBuilt:
    def __init__(self, arguments):
        raise KeyboardInterrupt

    def __del__(self):
        self.never_set

raise SystemExit(run(new_parser("x", "", "", ""), HalfBuilt, []))
"""


def test_a_signal_inside_a_constructor_shows_no_traceback():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (130, "stopped: what was finished is kept\n")
