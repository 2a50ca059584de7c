"""Runs a project's build backend in the build environment, and pauses it between its phases.

This is a script for another interpreter, so it imports nothing of rockwheel:

    python driver.py SCRATCH SKBUILD_INTERNALS HOOK_SCRIPT [HOOK_ARGUMENT...]

SKBUILD_INTERNALS is the path of `skbuild_internals.py`, or `-` for a backend other than scikit-build-core.
HOOK_SCRIPT is the script with which pyproject_hooks calls the backend.

At each checkpoint the driver prints `MARKER` and the phase's name, and waits for an order on its input.
The end of its input means that rockwheel has died, and ends the build.
"""

import gc
import itertools
import json
import os
import queue
import re
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

MARKER = "::rockwheel-checkpoint::"
CONFIGURED, COMPILED, LISTED = "configured", "compiled", "listed"
GO_ON, BUILD = "go", "build"
"""An order is one line of words between tabs. `BUILD` may be followed by CMake targets."""
OTHER_BACKEND = "-"
LISTING = "listing.json"
"""This file in the scratch folder maps each name in the wheel to the file that scikit-build-core chose."""

Command = str | list[str]
"""Windows gives a command as one string, and other systems as a list of words."""

_PHASE_BEFORE = {"--build": CONFIGURED, "--install": COMPILED}
_FIRST_ARGUMENT = re.compile(r'(?:"[^"]*"|\S+)\s+(\S+)')
_TARGET_OPTION = re.compile(r" --target( [^-\s]\S*)+")
_orders: "queue.Queue[bytes]" = queue.Queue()


class _Launch(NamedTuple):
    """Holds what is needed to repeat a launch that the backend made."""

    command: Command
    cwd: Any
    env: Any


def listen_to_rockwheel() -> None:
    """Queue the orders that arrive on standard input, and end the whole build when that input ends."""
    # The backend's tools get an empty input. The copy is never closed: on Windows that would wait for the read.
    control = os.fdopen(os.dup(0), "rb", buffering=0, closefd=False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def listen() -> None:
        for line in control:
            _orders.put(line)
        if sys.platform == "win32":
            os._exit(1)  # rockwheel's job object ends the rest
        else:
            os.killpg(0, signal.SIGTERM)  # ninja passes it on to the compilers

    threading.Thread(target=listen, daemon=True).start()


def checkpoint(phase: str) -> list[str]:
    """Tell rockwheel that the backend has reached a phase, wait for its order, and return the order's words."""
    print(f"\n{MARKER}{phase}", flush=True)
    return _orders.get().decode().rstrip("\r\n").split("\t")


def phase_before(command: Command) -> str | None:
    """Return the phase that is complete when the backend launches this command, if it is CMake's build or install.

    Only the first argument is looked at. The program may have any name, such as `cmake3` or a wrapper's.
    """
    if isinstance(command, str):
        match = _FIRST_ARGUMENT.match(command)
        return _PHASE_BEFORE.get(match[1]) if match else None
    return _PHASE_BEFORE.get(command[1]) if len(command) > 1 else None


def for_targets(command: Command, targets: list[str]) -> Command:
    """Return a `cmake --build DIR ...` command with these targets in place of its own, if any are given."""
    if not targets:
        return command
    # What follows `--` goes to ninja, and must stay last.
    if isinstance(command, str):
        cmake_part, separator, ninja_part = _TARGET_OPTION.sub("", command).partition(" -- ")
        return f"{cmake_part} --target {subprocess.list2cmdline(targets)}{separator}{ninja_part}"
    ninja_words = command[command.index("--") :] if "--" in command else []
    return [*command[:3], "--target", *targets, *ninja_words]


def pause_before_cmake() -> None:
    """Pause the backend just before its first `cmake --build` and its first `cmake --install`.

    Python's audit events show each launch, whichever backend makes it. Nothing inside CMake could give
    these moments, because its File API answers only after the last script has run.
    """
    launches: dict[str, _Launch] = {}

    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "subprocess.Popen":
            return
        _, command, cwd, env = arguments
        if not isinstance(command, str):
            command = [os.fsdecode(word) for word in command]
        phase = phase_before(command)
        if phase and phase not in launches:
            launches[phase] = _Launch(command, cwd, env)
            if CONFIGURED in launches:
                _pause(phase, launches[CONFIGURED])

    sys.addaudithook(on_audit_event)


def _pause(phase: str, build: _Launch) -> None:
    """Wait until rockwheel lets the backend go on, and meanwhile run `cmake --build` whenever it asks."""
    while True:
        order, *targets = checkpoint(phase)
        if order == GO_ON:
            return
        exit_code = subprocess.call(for_targets(build.command, targets), cwd=build.cwd, env=build.env)
        if exit_code:
            os._exit(exit_code)


def pause_before_packing(skbuild_internals: str, scratch: Path) -> None:
    """Have scikit-build-core list its files and pause, so that rockwheel can pack them on all cores."""

    def save_listing_and_pause(files: dict[str, str]) -> None:
        (scratch / LISTING).write_text(json.dumps(files), encoding="utf-8")
        checkpoint(LISTED)

    list_instead_of_packing = runpy.run_path(skbuild_internals)["list_instead_of_packing"]
    if not list_instead_of_packing(save_listing_and_pause):
        print("rockwheel is not tested with this scikit-build-core, which therefore packs the wheel itself.")


def main() -> None:
    scratch, skbuild_internals = sys.argv[1:3]
    sys.argv = sys.argv[3:]
    tempfile.tempdir = scratch
    # PyTorch ships its install prefix in ATenConfig.cmake, so a random name would change the wheel's bytes.
    tempfile._name_sequence = map(str, itertools.count())  # type: ignore[attr-defined]
    gc.set_threshold(200_000)  # the backend makes many objects for each file, and little garbage
    listen_to_rockwheel()
    pause_before_cmake()
    if skbuild_internals != OTHER_BACKEND:
        pause_before_packing(skbuild_internals, Path(scratch))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not shadow the backend's
    main()
