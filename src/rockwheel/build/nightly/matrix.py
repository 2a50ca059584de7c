"""Lists the jobs of a nightly run: one for each ref, GPU target and Python, apart from the excluded ones."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from rockwheel import data
from rockwheel.config.settings import Exclusion, Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.targets import Arch
from rockwheel.system.host import Host
from rockwheel.toolchain.python import CROSS_DEFAULT, python_version
from rockwheel.toolchain.sdk import find_sdk

_GITHUB_JOB_LIMIT = 256

Cell = tuple[str | None, Arch, str]
"""A cell of the matrix is a ref, the targets of a wheel, and a Python version."""


@dataclass(frozen=True)
class MatrixJob:
    """One entry of GitHub's `strategy.matrix.include`."""

    ref: str
    arch: str
    python: str
    name: str


def matrix(settings: Settings, host: Host) -> list[MatrixJob]:
    """Return the jobs that the settings describe, or raise UsageError if GitHub Actions could not run them."""
    sdk_targets = _sdk_targets(settings, host)
    refs = dict.fromkeys(settings.ref or ["nightly"])
    pythons = dict.fromkeys(map(_parse_python, settings.python or [CROSS_DEFAULT]))
    cells = list(product(refs, _parse_arches(settings, sdk_targets), pythons))
    for rule in settings.exclude:
        if not any(excludes(rule, cell, sdk_targets) for cell in cells):
            host.progress.warn(_describe_unused_exclusion(rule))

    jobs: dict[str, MatrixJob] = {}
    for cell in cells:
        if any(excludes(rule, cell, sdk_targets) for rule in settings.exclude):
            continue
        ref, arch, python = cell
        name = job_name(ref, arch.folder, python)
        if name in jobs:
            raise UsageError(
                f"The refs {jobs[name].ref} and {ref} would both name a job {name}.",
                "Give one of them by its commit.",
            )
        jobs[name] = MatrixJob(ref, arch.label, python, name)
    if not 0 < len(jobs) <= _GITHUB_JOB_LIMIT:
        raise UsageError(
            f"The matrix has {len(jobs)} jobs, and GitHub Actions takes 1 to {_GITHUB_JOB_LIMIT}.",
            "Change the refs, targets, Pythons or exclusions.",
        )
    return list(jobs.values())


def job_name(*parts: str) -> str:
    """Join the parts into a name that is valid for both a file and an artifact."""
    return re.sub(r"[^\w.-]", "-", "-".join(parts))


def excludes(rule: Exclusion, cell: Cell, sdk_targets: Sequence[str]) -> bool:
    """Return whether every key of the rule fits the cell. A family of GPUs covers the wheels of its members."""
    ref, arch, python = cell
    if rule.ref and rule.ref != ref:
        return False
    if rule.python and (python_version(rule.python) or rule.python) != python:
        return False
    if rule.arch:
        return set(arch.targets) <= set(data.target_table().parse(rule.arch, sdk_targets).targets)
    return True


def _describe_unused_exclusion(rule: Exclusion) -> str:
    keys = ", ".join(f"{key} {value}" for key, value in rule.model_dump(exclude_none=True).items())
    hint = " Its arch must cover all of a wheel's targets." if rule.arch else ""
    return f"The exclusion of {keys} fits no job.{hint}"


def _sdk_targets(settings: Settings, host: Host) -> tuple[str, ...]:
    """Return the installed SDK's targets, or none, since the machine that plans a run need not have an SDK."""
    try:
        return find_sdk(host, [Path(sys.executable)], settings.sdk_site).targets
    except HostError:
        return ()


def _parse_arches(settings: Settings, sdk_targets: Sequence[str]) -> list[Arch]:
    """Return the targets of each wheel, from `arch` or else from `pytorch-rocm-arch`."""
    texts = list(settings.arch)
    if not texts and settings.pytorch_rocm_arch:
        texts = [settings.pytorch_rocm_arch]
    if not texts:
        raise UsageError(
            "The matrix has no GPU target.", 'Put arch = ["gfx1201"] in rockwheel.toml, or pass --arch.'
        )
    return list(dict.fromkeys(data.target_table().parse(text, sdk_targets) for text in texts))


def _parse_python(text: str) -> str:
    version = python_version(text)
    if not version:
        raise UsageError(f"'{text}' is not a Python version, and a runner needs one.", "Write it as in 3.12.")
    return version
