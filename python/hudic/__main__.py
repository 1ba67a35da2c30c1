"""The `hudic` command, which is the same C code as the stand-alone program."""

import os
import signal
import sys

from . import _native


def main() -> int:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command((b"hudic", *map(os.fsencode, sys.argv[1:])))


if __name__ == "__main__":
    sys.exit(main())
