"""The jobs of a nightly run: refs by targets by Pythons, less the exclusions."""

import re
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from rockwheel import data
from rockwheel.config.settings import Exclusion, Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.targets import Arch
from rockwheel.system.host import Host
from rockwheel.toolchain.python import CROSS_DEFAULT, python_version
from rockwheel.toolchain.sdk import find_sdk

_MOST_JOBS = 256  # GitHub's limit


Cell = tuple[str | None, Arch, str]
"""A ref, the targets of a wheel, and a Python version."""


def excludes(rule: Exclusion, cell: Cell, sdk_targets: Sequence[str]) -> bool:
    """A job is out when every key of the rule fits it. A family covers the wheels of its members."""
    ref, arch, python = cell
    targets = data.target_table().parse(rule.arch, sdk_targets).targets if rule.arch else arch.targets
    return (
        rule.ref in (None, ref)
        and (rule.python is None or (python_version(rule.python) or rule.python) == python)
        and set(arch.targets) <= set(targets)
    )


def _sdk_targets(settings: Settings, host: Host) -> tuple[str, ...]:
    """The host that plans a run need not have the SDK."""
    try:
        return find_sdk(host, [Path(sys.executable)], settings.sdk_site).targets
    except HostError:
        return ()


def _version(text: str) -> str:
    if version := python_version(text):
        return version
    raise UsageError(f"'{text}' is not a Python version, and a runner needs one.", "Write it as in 3.12.")


def matrix(settings: Settings, host: Host) -> list[dict[str, str]]:
    texts = settings.arch or tuple(filter(None, [settings.pytorch_rocm_arch]))
    if not texts:
        raise UsageError(
            "The matrix has no GPU target.", 'Put arch = ["gfx1201"] in rockwheel.toml, or pass --arch.'
        )
    sdk_targets = _sdk_targets(settings, host)
    arches = dict.fromkeys(data.target_table().parse(text, sdk_targets) for text in texts)
    pythons = dict.fromkeys(map(_version, settings.python or [CROSS_DEFAULT]))
    cells = list(product(dict.fromkeys(settings.ref or ["nightly"]), arches, pythons))
    left_out = set()
    for rule in settings.exclude:
        hits = [cell for cell in cells if excludes(rule, cell, sdk_targets)]
        if not hits:
            keys = ", ".join(f"{key} {it}" for key, it in rule.model_dump(exclude_none=True).items())
            whole = " Its arch must cover all of a wheel's targets." if rule.arch else ""
            host.progress.warn(f"The exclusion of {keys} fits no job.{whole}")
        left_out.update(hits)
    jobs: dict[str, dict[str, str]] = {}
    for ref, arch, python in (cell for cell in cells if cell not in left_out):
        name = re.sub(r"[^\w.-]", "-", f"{ref}-{arch.folder}-{python}")
        if name in jobs:
            raise UsageError(
                f"The refs {jobs[name]['ref']} and {ref} would both name a job {name}.",
                "Give one by its commit.",
            )
        jobs[name] = {"ref": ref, "arch": arch.label, "python": python, "name": name}
    if not 0 < len(jobs) <= _MOST_JOBS:
        raise UsageError(
            f"The matrix has {len(jobs)} jobs, and GitHub Actions takes 1 to {_MOST_JOBS}.",
            "Change the exclusions.",
        )
    return list(jobs.values())
