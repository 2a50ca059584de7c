"""The jobs of a nightly run: refs by targets by Pythons, less the exclusions."""

import re
from itertools import product

from rockwheel import data
from rockwheel.core.errors import UsageError
from rockwheel.core.targets import Arch
from rockwheel.pipeline.settings import Exclusion, Settings
from rockwheel.toolchain.python import CROSS_DEFAULT, python_version

_MOST_JOBS = 256  # GitHub's limit


def excludes(rule: Exclusion, ref: str | None, arch: Arch, python: str) -> bool:
    """A job is out when every key of the rule fits it. A family covers the wheels of its members."""
    return (
        rule.ref in (None, ref)
        and (rule.python is None or (python_version(rule.python) or rule.python) == python)
        and (rule.arch is None or set(arch.targets) <= set(data.target_table().parse(rule.arch).targets))
    )


def matrix(settings: Settings) -> list[dict[str, str]]:
    texts = settings.arch or tuple(filter(None, [settings.pytorch_rocm_arch]))
    if not texts:
        raise UsageError(
            "The matrix has no GPU target.", 'Put arch = ["gfx1201"] in rockwheel.toml, or pass --arch.'
        )
    arches = dict.fromkeys(map(data.target_table().parse, texts))
    pythons = dict.fromkeys(python_version(text) or text for text in settings.python or [CROSS_DEFAULT])
    jobs = list(product(dict.fromkeys(settings.ref or ["nightly"]), arches, pythons))
    kept = [job for job in jobs if not any(excludes(rule, *job) for rule in settings.exclude)]
    if not 0 < len(kept) <= _MOST_JOBS:
        raise UsageError(
            f"The matrix has {len(kept)} jobs, and GitHub Actions takes 1 to {_MOST_JOBS}.",
            "Change the exclusions.",
        )
    return [
        {
            "ref": ref,
            "arch": arch.label,
            "python": python,
            "name": re.sub(r"[^\w.-]", "-", f"{ref}-{arch.folder}-{python}"),
        }
        for ref, arch, python in kept
    ]
