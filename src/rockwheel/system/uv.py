"""Runs `uv pip` with the user's index settings. uv reads none of pip's settings, so they are passed on here."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.core.errors import HostError
from rockwheel.core.secrets import mask
from rockwheel.system.host import Host
from rockwheel.system.pip import Index, read_pip_settings
from rockwheel.system.process import Completed

NO_SOLUTION = 1
"""uv exits with this when no set of packages meets the requirements, and with 2 when an index fails."""

_FLAG_FOR_PIP_SETTING = {
    "extra-index-url": "--extra-index-url",
    "trusted-host": "--allow-insecure-host",
    "constraint": "--constraints",
}
_PIP_SETTING_FOR_VARIABLE = {
    "SSL_CERT_FILE": "cert",
    "SSL_CLIENT_CERT": "client-cert",
    "HTTP_PROXY": "proxy",
    "HTTPS_PROXY": "proxy",
    "UV_HTTP_RETRIES": "retries",
}
_MACHINE_FOR_PLATFORM = {"win_amd64": "x86_64", "win_arm64": "aarch64", "win32": "i686"}
# uv normally takes a package only from the first index that has it. This flag gives it pip's rule.
_ANY_INDEX = "--index-strategy=unsafe-best-match"
_LOGIN_REFUSED = (401, 403)


def windows_flags(python_version: str, platform: str = "win_amd64") -> list[str]:
    """Return the flags that make uv choose wheels, and evaluate markers, for a Windows machine."""
    machine = _MACHINE_FOR_PLATFORM.get(platform, "x86_64")
    return [f"--python-platform={machine}-pc-windows-msvc", f"--python-version={python_version}"]


@dataclass(frozen=True)
class Uv:
    """Runs `uv pip` commands. Each installs for the interpreter `python`, or else for rockwheel's own."""

    host: Host
    index: Index

    def run(
        self, *arguments: str | Path, python: Path | None = None, cwd: Path | None = None, stdin: str = ""
    ) -> Completed:
        """Run a command once, without any index settings."""
        from uv import find_uv_bin

        command = [find_uv_bin(), "pip", *arguments, f"--python={python or sys.executable}", "--color=never"]
        # Without these, uv would download a Python, and obey the [tool.uv] table of whatever tree it runs in.
        command += ["--no-python-downloads", "--no-config"]
        environment = {
            "UV_CACHE_DIR": str(self.host.cache / "uv"),
            "UV_NO_WRAP": "1",
            **self.host.environment,
        }
        return self.host.runner.capture(command, cwd=cwd, env=environment, stdin=stdin.encode())

    def install_file(self, wheel: Path, *flags: str, python: Path | None) -> Completed:
        """Install one wheel without its dependencies. uv runs in its folder, since it misreads a `#` in a path."""
        return self.run("install", "--no-deps", *flags, f"./{wheel.name}", python=python, cwd=wheel.parent)

    def fetch(
        self, *arguments: str | Path, python: Path | None = None, cwd: Path | None = None, stdin: str = ""
    ) -> Completed:
        """Run a command that needs packages, with each choice of indexes in turn until one succeeds.

        Where an index cannot be reached, uv's cache is tried. If everything fails, the result has the code
        NO_SOLUTION only if every index answered.
        """
        uv = Uv(self.host.with_variables(self._network_variables()), self.index)
        index_failures, resolution_failures = [], []
        for flags in self._index_choices():
            result = uv.run(*arguments, *flags, python=python, cwd=cwd, stdin=stdin)
            if result.code == 0:
                return result
            if result.code != NO_SOLUTION:
                index_failures.append(result)
                from_cache = uv.run(*arguments, *flags, "--offline", python=python, cwd=cwd, stdin=stdin)
                if from_cache.code == 0:
                    return from_cache
            elif _ANY_INDEX not in flags:  # With that flag, uv does not mention a login that was refused.
                resolution_failures.append(result)
        return index_failures[0] if index_failures else resolution_failures[-1]

    def check_logins(self, package: str) -> None:
        """Raise HostError if an index refuses the user's login when it is asked for this package.

        uv treats such an index as one that lacks the package, so its exit code cannot tell the two apart.
        """
        import requests  # This is slow to import, and is needed only after a failure.

        settings = self._pip_settings
        proxies = dict.fromkeys(("http", "https"), settings["proxy"]) if "proxy" in settings else None
        for index_url in self._index_urls():
            try:
                response = requests.get(
                    f"{index_url.rstrip('/')}/{canonicalize_name(package)}/",
                    verify=settings.get("cert", True),
                    cert=settings.get("client-cert"),
                    proxies=proxies,
                    timeout=60,
                )
            except OSError:
                continue  # This is a folder, or a server that only uv's own settings can reach.
            if response.status_code in _LOGIN_REFUSED:
                raise HostError(
                    f"The package index {mask(index_url)} cannot be reached with this login: "
                    f"it answers HTTP {response.status_code} for {package}.",
                    "Check the user name and token in --index-url and in pip's settings (`pip config list`).",
                )

    @cached_property
    def _pip_settings(self) -> dict[str, str]:
        return read_pip_settings(self.host)

    @property
    def _indexes_are_off(self) -> bool:
        return self._pip_settings.get("no-index", "").lower() in ("1", "true", "yes", "on")

    def _network_variables(self) -> dict[str, str]:
        """Return the variables that give uv pip's certificates, proxy and number of retries."""
        variables = {"UV_SYSTEM_CERTS": "1"}
        for variable, setting in _PIP_SETTING_FOR_VARIABLE.items():
            if setting in self._pip_settings:
                variables[variable] = self._pip_settings[setting]
        return variables

    def _index_urls(self) -> list[str]:
        """Return the index URLs from rockwheel's settings, pip's settings and three of uv's variables."""
        if self._indexes_are_off:
            return []
        values = [self.index.url or ""]
        values += [self._pip_settings.get(name, "") for name in ("index-url", "extra-index-url")]
        values += [
            self.host.variable(name) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
        ]
        return " ".join(values).split()

    def _index_choices(self) -> list[list[str]]:
        """Return uv's flags for each choice of indexes, in the order in which to try them.

        The SDK's index comes first and alone, since it may be the only one that a machine can reach.
        """
        flags = self._flags_of_every_choice()
        if self._indexes_are_off:
            return [[*flags, "--no-index"]]
        choices = []
        if self.index.url:
            choices.append([*flags, f"--index-url={self.index.url}"])
            flags.append(f"--extra-index-url={self.index.url}")
        if "index-url" in self._pip_settings:
            flags.append(f"--index-url={self._pip_settings['index-url']}")
        choices.append(flags)
        if self.index.url or "extra-index-url" in self._pip_settings:
            choices.append([*flags, _ANY_INDEX])
        return choices

    def _flags_of_every_choice(self) -> list[str]:
        """Return the flags that carry pip's settings and the --find-links locations to uv, whichever index is used."""
        flags = []
        for setting, flag in _FLAG_FOR_PIP_SETTING.items():
            flags += [f"{flag}={value}" for value in self._pip_settings.get(setting, "").split()]
        locations = self._pip_settings.get("find-links", "").split()
        if self.index.find_links:
            locations.append(self.index.find_links)
        for location in locations:
            if "://" in location:
                flags.append(f"--find-links={location}")
            elif Path(location).exists():  # pip passes over a folder that is not there, and uv would stop.
                # uv would cut a plain path at a comma.
                flags.append(f"--find-links={Path(location).absolute().as_uri()}")
        return flags
