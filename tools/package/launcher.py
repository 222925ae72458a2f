"""The wheel's `graft` command. It lies beside the package, so that it need not import NumPy."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).parent / "graft/bin/graft"
    os.execv(program, [str(program), *sys.argv[1:]])
