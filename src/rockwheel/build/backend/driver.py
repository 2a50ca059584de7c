"""Runs pyproject_hooks' script in the build environment, and pauses the backend between its phases.

This is a script for another interpreter: it imports nothing of rockwheel. At each checkpoint it prints a
marker and waits for a line on its input. End of input means that rockwheel has died, and ends the build.
"""

import gc
import importlib
import inspect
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
from typing import Any

MARKER = "::rockwheel-checkpoint::"
LISTING = "listing.json"
_CMAKE = re.compile(r"cmake(?:\.exe)?\"? (--build|--install) ", re.IGNORECASE)
_TARGETS = re.compile(r" --target( [^-\s]\S*)+")
_orders: "queue.Queue[bytes]" = queue.Queue()


def follow_parent() -> None:
    # Never closed: on Windows that would wait for the pending read.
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


def checkpoint(name: str) -> list[str]:
    print(f"\n{MARKER}{name}", flush=True)
    return _orders.get().decode().rstrip("\r\n").split("\t")


def for_targets(command: "str | list[str]", targets: list[str]) -> "str | list[str]":
    """A `cmake --build DIR ...` with these targets in place of its own. Windows gives a command as one string."""
    if not targets:
        return command
    if isinstance(command, str):
        own, dashes, native = _TARGETS.sub("", command).partition(" -- ")
        return f"{own} --target {subprocess.list2cmdline(targets)}{dashes}{native}"
    native_words = command[command.index("--") :] if "--" in command else []
    return [*command[: command.index("--build") + 2], "--target", *targets, *native_words]


def pause_before_cmake() -> None:
    """Python's audit events show each launch of CMake, whichever backend makes it.

    Nothing inside CMake could do this: its File API answers only after the last script has run.
    """
    pending = {"--build": "configured", "--install": "compiled"}
    build: list[Any] = []

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "subprocess.Popen":
            return
        _, command, cwd, env = arguments
        command = command if isinstance(command, str) else list(map(os.fsdecode, command))
        match = _CMAKE.search(command if isinstance(command, str) else " ".join(command))
        if match and (phase := pending.pop(match[1], None)):
            build[:] = build or (command, cwd, env)
            while (order := checkpoint(phase))[0] == "build":
                if code := subprocess.call(for_targets(build[0], order[1:]), cwd=build[1], env=build[2]):
                    os._exit(code)

    sys.addaudithook(hook)


def list_instead_of_packing(listing: Path) -> None:
    """Have scikit-build-core name its files and pack only the metadata.

    WheelWriter is private. Where it does not have the shape that we know, the backend packs as usual.
    """
    try:
        writer = importlib.import_module("scikit_build_core.build._wheelfile").WheelWriter
        finish = writer.__exit__
        if list(inspect.signature(writer.write).parameters) != ["self", "filename", "arcname"]:
            return
    except (ImportError, AttributeError):
        return
    files: dict[str, str] = {}

    def write(self: object, filename: str, arcname: str | None = None) -> None:
        files[(arcname or filename).replace("\\", "/")] = os.path.abspath(filename)  # noqa: PTH100

    def finish_and_pause(self: object, *exception: object) -> None:
        finish(self, *exception)
        if exception[0] is None:
            listing.write_text(json.dumps(files), encoding="utf-8")
            checkpoint("listed")  # the backend deletes the installed files once we return

    writer.write, writer.__exit__ = write, finish_and_pause


def main() -> None:
    _, scratch, mode, *sys.argv = sys.argv
    tempfile.tempdir = scratch
    # PyTorch ships its install prefix in ATenConfig.cmake, so a random name would change the wheel's bytes.
    tempfile._name_sequence = map(str, itertools.count())  # type: ignore[attr-defined]
    gc.set_threshold(200_000)
    follow_parent()
    pause_before_cmake()
    if mode == "list":
        list_instead_of_packing(Path(scratch, LISTING))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not shadow the backend's
    main()
