"""The entry point. It is small, so that Ctrl-C is handled from the first moment."""

import gc
import signal
import sys
from pathlib import Path


def _interrupt_once(*_: object) -> None:
    _ignore_interrupts()  # a second one would cut short the stopping of the compilers
    raise KeyboardInterrupt


def _ignore_interrupts() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)


def main(script_dir: Path | None = None) -> int:
    """`script_dir` is the folder of build_prod_wheels.py, when that is what was run."""
    # A CI runner cancels with SIGTERM.
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt_once)
    try:
        from rockwheel.cli.main import run_command

        code = run_command(sys.argv[1:], script_dir)
        _ignore_interrupts()
        gc.freeze()  # or the exit would collect, object by object, what the system frees at once
        return code
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
