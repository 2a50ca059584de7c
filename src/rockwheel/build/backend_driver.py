"""Runs a PEP 517 backend in the build environment, and pauses it between its phases.

This is a script for another interpreter: it imports nothing of rockwheel. At each checkpoint it prints a
marker and waits for a line on its input. End of input means that rockwheel has died, and ends the build.
"""

import gc
import importlib
import inspect
import json
import os
import queue
import re
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

MARKER = "::rockwheel-checkpoint::"
_CMAKE = re.compile(r"cmake(?:\.exe)?\"? (--build|--install) ", re.IGNORECASE)
_permissions: "queue.Queue[bytes]" = queue.Queue()


def follow_parent() -> None:
    # Never closed: on Windows that would wait for the pending read.
    control = os.fdopen(os.dup(0), "rb", buffering=0, closefd=False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def listen() -> None:
        for line in control:
            _permissions.put(line)
        if sys.platform == "win32":
            os._exit(1)  # rockwheel's job object ends the rest
        else:
            os.killpg(0, signal.SIGTERM)  # ninja passes it on to the compilers

    threading.Thread(target=listen, daemon=True).start()


def checkpoint(name: str) -> None:
    print(f"\n{MARKER}{name}", flush=True)
    _permissions.get()


def pause_before_cmake() -> None:
    """Python's audit events show each launch of CMake, whichever backend makes it."""
    pending = {"--build": "configured", "--install": "compiled"}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen":
            command = arguments[1]
            line = command if isinstance(command, str) else " ".join(map(os.fsdecode, command))
            if (match := _CMAKE.search(line)) and match[1] in pending:
                checkpoint(pending.pop(match[1]))

    sys.addaudithook(hook)


def list_instead_of_packing(listing: Path) -> bool:
    """Have scikit-build-core name its files and pack only the metadata.

    WheelWriter is private. Where it does not have the shape that we know, the backend packs as usual.
    """
    try:
        writer = importlib.import_module("scikit_build_core.build._wheelfile").WheelWriter
        finish = writer.__exit__
        if list(inspect.signature(writer.write).parameters) != ["self", "filename", "arcname"]:
            return False
    except (ImportError, AttributeError):
        return False
    files: dict[str, str] = {}

    def write(self: object, filename: str, arcname: str | None = None) -> None:
        files[(arcname or filename).replace("\\", "/")] = os.path.abspath(filename)  # noqa: PTH100

    def finish_and_pause(self: object, *exception: object) -> None:
        finish(self, *exception)
        if exception[0] is None:
            listing.write_text(json.dumps(files), encoding="utf-8")
            checkpoint("listed")  # the backend deletes the installed files once we return

    writer.write, writer.__exit__ = write, finish_and_pause
    return True


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    sys.argv[1:] = []
    sys.path[:0] = [str(Path(entry).absolute()) for entry in request["backend-path"]]
    tempfile.tempdir = request["scratch"]
    gc.set_threshold(200_000)
    follow_parent()
    pause_before_cmake()
    if request["listing"]:
        list_instead_of_packing(Path(request["listing"]))
    module, _, attribute = request["backend"].partition(":")
    backend = importlib.import_module(module)
    hooks = getattr(backend, attribute) if attribute else backend
    hooks.build_wheel(request["wheel-dir"], request["config-settings"])


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not shadow the backend's
    main()
