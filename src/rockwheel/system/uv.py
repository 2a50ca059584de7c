"""Runs `uv pip` with the user's index settings. uv itself reads none of pip's."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.host import Host
from rockwheel.system.pip import Index, pip
from rockwheel.system.process import Completed

_FLAGS = {
    "extra-index-url": "--extra-index-url",
    "trusted-host": "--allow-insecure-host",
    "constraint": "--constraints",
}
_VARIABLES = {
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "proxy": ("HTTP_PROXY", "HTTPS_PROXY"),
    "retries": ("UV_HTTP_RETRIES",),
}
_PLATFORMS = {"win_amd64": "x86_64", "win_arm64": "aarch64", "win32": "i686"}
_INDEX_FAILED = ("network was disabled", "could not be queried", "403 Forbidden", "401 Unauthorized")


def windows_flags(python_version: str, platform: str = "win_amd64") -> list[str]:
    """What makes uv choose wheels, and read markers, for another machine."""
    machine = _PLATFORMS.get(platform, "x86_64")
    return [f"--python-platform={machine}-pc-windows-msvc", f"--python-version={python_version}"]


def is_unsatisfiable(done: Completed) -> bool:
    """The indexes answered, and have no such packages. Any other failure says nothing of the packages."""
    said = " ".join(done.stderr.decode(errors="replace").split())
    return "No solution found" in said and not any(sign in said for sign in _INDEX_FAILED)


@dataclass(frozen=True)
class Uv:
    host: Host
    index: Index

    def run(
        self, *arguments: str | Path, python: Path | None = None, cwd: Path | None = None, stdin: str = ""
    ) -> Completed:
        """`python` is the interpreter to install for, by default ours."""
        from uv import find_uv_bin

        # Without these, uv would download a Python, and obey the [tool.uv] table of whatever tree it runs in.
        quiet = [
            f"--python={python or sys.executable}",
            "--no-python-downloads",
            "--no-config",
            "--color=never",
        ]
        env = {"UV_CACHE_DIR": str(self.host.cache / "uv"), "UV_NO_WRAP": "1", **self.host.environment}
        command = [find_uv_bin(), "pip", *arguments, *quiet]
        return self.host.runner.capture(command, cwd=cwd, env=env, stdin=stdin.encode())

    def install_file(self, wheel: Path, *flags: str, python: Path | None) -> Completed:
        """From the wheel's own folder, since uv misreads a `#` in any longer path or URL."""
        return self.run("install", "--no-deps", *flags, f"./{wheel.name}", python=python, cwd=wheel.parent)

    def fetch(
        self, *arguments: str | Path, python: Path | None = None, cwd: Path | None = None, stdin: str = ""
    ) -> Completed:
        """With the indexes. Without a network, what was fetched before still serves."""
        settings = self._pip_settings
        variables = {name: settings[key] for key in _VARIABLES if key in settings for name in _VARIABLES[key]}
        uv = Uv(self.host.with_variables({"UV_SYSTEM_CERTS": "1", **variables}), self.index)
        failures = []
        for flags in self._choices():
            done = uv.run(*arguments, *flags, python=python, cwd=cwd, stdin=stdin)
            if done.code and not is_unsatisfiable(done):
                failures.append(done)
                done = uv.run(*arguments, *flags, "--offline", python=python, cwd=cwd, stdin=stdin)
            if not done.code:
                return done
        return failures[0] if failures else done

    def _choices(self) -> Iterator[list[str]]:
        """The SDK's index alone, since it may be all that a machine can reach; then with pip's own."""
        settings = self._pip_settings
        flags = [f"{flag}={value}" for key, flag in _FLAGS.items() for value in settings.get(key, "").split()]
        for place in filter(None, (*settings.get("find-links", "").split(), self.index.find_links)):
            if "://" in place:
                flags.append(f"--find-links={place}")
            elif Path(place).exists():  # pip passes over a folder that is not there, and uv would stop
                flags.append(f"--find-links={Path(place).absolute().as_uri()}")  # uv cuts a path at a comma
        if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            yield [*flags, "--no-index"]
            return
        if self.index.url:
            yield [*flags, f"--index-url={self.index.url}"]
            flags.append(f"--extra-index-url={self.index.url}")
        if "index-url" in settings:
            flags.append(f"--index-url={settings['index-url']}")
        yield flags
        if self.index.url or "extra-index-url" in settings:
            # pip's rule, which takes any index's version. It comes last, since it hides a refused login.
            yield [*flags, "--index-strategy=unsafe-best-match"]

    @cached_property
    def _pip_settings(self) -> dict[str, str]:
        """pip lists its files' settings and its variables as `section.key='value'`."""
        if (done := pip(self.host, "config", "list")).code:
            raise HostError(
                f"pip cannot read its settings: {done.complaint}", "Correct the file that it names."
            )
        lines = [line.partition("=") for line in done.text.splitlines()]
        return {
            name.removeprefix(section): ast.literal_eval(value)
            for section in ("global.", "install.", ":env:.")
            for name, _, value in lines
            if name.startswith(section)
        }
