"""Runs a project's build backend in the build environment, and pauses it between its phases.

This is a script for another interpreter, so it imports nothing of rockwheel:

    python driver.py SCRATCH SKBUILD_INTERNALS AFTER_ERROR HOOK_SCRIPT [HOOK_ARGUMENT...]

SKBUILD_INTERNALS is the path of `skbuild_internals.py`, or `-` for a backend other than scikit-build-core.
AFTER_ERROR is `KEEP_GOING` or `STOP`, and says what ninja does once a command has failed.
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
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

MARKER = "::rockwheel-checkpoint::"
CONFIGURED, COMPILED, LISTED = "configured", "compiled", "listed"
BEFORE_NINJA = "before-ninja"
"""A setup.py that starts ninja without CMake, as torchvision's does, pauses here instead of at `CONFIGURED`."""
GO_ON, BUILD = "go", "build"
"""An order is one line of words between tabs. `BUILD` is followed by CMake targets, `--` and ninja's arguments."""
KEEP_GOING, STOP = "keep-going", "stop"
OTHER_BACKEND = "-"
SCRIPT_VARIABLE = "ROCKWHEEL_BACKEND_SCRIPT"
"""This variable may name a script that runs in the backend's process before the backend does."""
LISTING = "listing.json"
"""This file in the scratch folder maps each name in the wheel to the file that scikit-build-core chose."""

Command = str | list[str]
"""Windows gives a command as one string, and other systems as a list of words."""

_PHASE_BEFORE = {"--build": CONFIGURED, "--install": COMPILED}
_WINDOWS_WORD = re.compile(r'"([^"]*)"|(\S+)')
_TARGET_OPTION = re.compile(r" --target( [^-\s]\S*)+")
_NO_LIMIT_ON_FAILURES = ["-k", "0"]
_orders: "queue.Queue[bytes]" = queue.Queue()


class _Launch(NamedTuple):
    """Holds what is needed to repeat a launch that the backend made."""

    command: Command
    cwd: Any
    env: Any

    def repeat(self, command: Command) -> None:
        """Run a variant of the command, and end the backend if it fails."""
        exit_code = subprocess.call(command, cwd=self.cwd, env=self.env)
        if exit_code:
            os._exit(exit_code)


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
    words = _words(command)
    return _PHASE_BEFORE.get(words[1]) if len(words) > 1 else None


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


def with_ninja_arguments(command: Command, arguments: list[str]) -> Command:
    """Return a `cmake --build` or ninja command that also gives these arguments to ninja."""
    if not arguments:
        return command
    if phase_before(command) and "--" not in _words(command):
        arguments = ["--", *arguments]
    if isinstance(command, str):
        return f"{command} {subprocess.list2cmdline(arguments)}"
    return [*command, *arguments]


def builds_with_ninja(command: Command, cwd: Any) -> bool:
    """Return whether a command has ninja build something, either through CMake or as torch's extensions do."""
    program, *arguments = _words(command)
    if phase_before(command) == CONFIGURED:
        return Path(cwd or ".", *arguments[1:2], "build.ninja").exists()
    return PureWindowsPath(program).stem.lower() == "ninja" and not {"--version", "-t"} & set(arguments)


def _words(command: Command) -> list[str]:
    if isinstance(command, str):
        return [quoted or plain for quoted, plain in _WINDOWS_WORD.findall(command)]
    return command


def watch_launches(keep_going: bool) -> None:
    """Pause the backend just before its first `cmake --build` or ninja, and its first `cmake --install`.

    Python's audit events show each launch, whichever backend makes it. Nothing inside CMake could give
    these moments, because its File API answers only after the last script has run.

    A hook cannot change a launch. So to keep going it first runs the build itself, with no limit on failures,
    which leaves the backend's own launch with nothing to do.
    """
    launches: dict[str, _Launch] = {}
    in_hook = threading.local()

    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "subprocess.Popen" or getattr(in_hook, "is_active", False):
            return
        _, command, cwd, env = arguments
        if not isinstance(command, str):
            command = [os.fsdecode(word) for word in command]
        in_hook.is_active = True  # The launches that follow are ours, and not the backend's.
        try:
            before(_Launch(command, cwd, env))
        finally:
            in_hook.is_active = False

    def before(launch: _Launch) -> None:
        phase = phase_before(launch.command)
        if phase and phase not in launches:
            launches[phase] = launch
            if CONFIGURED in launches:
                _pause(phase, launches[CONFIGURED], keep_going)
        elif not launches and builds_with_ninja(launch.command, launch.cwd):
            launches[BEFORE_NINJA] = launch
            checkpoint(BEFORE_NINJA)
        if keep_going and builds_with_ninja(launch.command, launch.cwd):
            launch.repeat(with_ninja_arguments(launch.command, _NO_LIMIT_ON_FAILURES))

    sys.addaudithook(on_audit_event)


def _pause(phase: str, build: _Launch, keep_going: bool) -> None:
    """Wait until rockwheel lets the backend go on, and meanwhile run `cmake --build` whenever it asks."""
    while True:
        order, *words = checkpoint(phase)
        if order == GO_ON:
            return
        separator = words.index("--")
        targets, ninja_arguments = words[:separator], words[separator + 1 :]
        if keep_going and builds_with_ninja(build.command, build.cwd):
            ninja_arguments += _NO_LIMIT_ON_FAILURES
        build.repeat(with_ninja_arguments(for_targets(build.command, targets), ninja_arguments))


def pause_before_packing(skbuild_internals: str, scratch: Path) -> None:
    """Have scikit-build-core list its files and pause, so that rockwheel can pack them on all cores."""

    def save_listing_and_pause(files: dict[str, str]) -> None:
        (scratch / LISTING).write_text(json.dumps(files), encoding="utf-8")
        checkpoint(LISTED)

    list_instead_of_packing = runpy.run_path(skbuild_internals)["list_instead_of_packing"]
    if not list_instead_of_packing(save_listing_and_pause):
        print("rockwheel is not tested with this scikit-build-core, which therefore packs the wheel itself.")


def main() -> None:
    scratch, skbuild_internals, after_error = sys.argv[1:4]
    sys.argv = sys.argv[4:]
    tempfile.tempdir = scratch
    # PyTorch ships its install prefix in ATenConfig.cmake, so a random name would change the wheel's bytes.
    tempfile._name_sequence = map(str, itertools.count())  # type: ignore[attr-defined]
    gc.set_threshold(200_000)  # the backend makes many objects for each file, and little garbage
    listen_to_rockwheel()
    watch_launches(keep_going=after_error == KEEP_GOING)
    if skbuild_internals != OTHER_BACKEND:
        pause_before_packing(skbuild_internals, Path(scratch))
    if os.environ.get(SCRIPT_VARIABLE):
        runpy.run_path(os.environ[SCRIPT_VARIABLE], run_name="__main__")
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not shadow the backend's
    main()
