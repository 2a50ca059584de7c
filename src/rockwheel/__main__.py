"""Starts the command line. This module imports little, so that Ctrl-C is handled from the first moment."""

import gc
import signal
import sys
from pathlib import Path

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)  # A CI runner cancels a job with SIGTERM.
# At Python's default of 700, the collector would search the records of a wheel's files again and again.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def _interrupt_once(*_: object) -> None:
    """Raise KeyboardInterrupt, and ignore further signals, which would cut short the stopping of the compilers."""
    _ignore_interrupts()
    raise KeyboardInterrupt


def _ignore_interrupts() -> None:
    for number in _INTERRUPTS:
        signal.signal(number, lambda *_: None)


def main(script_dir: Path | None = None) -> int:
    """Run this process's command line and return its exit code.

    `script_dir` is the folder of build_prod_wheels.py, if rockwheel was started under that name.
    """
    for number in _INTERRUPTS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt_once)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        from rockwheel.cli.main import run_command

        code = run_command(sys.argv[1:], script_dir)
        _ignore_interrupts()
        gc.freeze()  # Otherwise the exit would collect, object by object, what the system frees at once.
        return code
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
