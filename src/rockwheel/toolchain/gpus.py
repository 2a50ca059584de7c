"""Finds this machine's AMD GPUs, and turns `--arch native` into their targets."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import HostError
from rockwheel.core.targets import Arch, processor
from rockwheel.system.host import Host
from rockwheel.system.process import Runner

_NATIVE = re.compile(r"\bnative\b", re.IGNORECASE)
_LINUX_DRIVER = Path("/sys/class/kfd")
# AMD's clinfo labels a device's target `Name:`, and the open one `Device Name`. Features may follow it.
_CLINFO_TARGET = re.compile(r"^\s*(?:Name:|Device Name)\s+(gfx[0-9a-f]+)(?::\S+)?\s*$", re.MULTILINE)


def find_gpus() -> tuple[str, ...]:
    """Return the target of each kind of AMD GPU in this machine, without features such as `:xnack-`.

    The two variables that overrule detection are those of AMD's rocm-bootstrap.
    """
    if os.environ.get("ROCM_BOOTSTRAP_DISABLE_DETECTION") == "1":
        return ()
    forced = os.environ.get("ROCM_BOOTSTRAP_FORCE_GFX_ARCH")
    if forced:
        targets = forced.replace(",", " ").split()
    elif _LINUX_DRIVER.is_dir():
        targets = _ask_linux_driver()
    else:
        targets = _ask_clinfo()
    return tuple(dict.fromkeys(processor(target) for target in targets))


def _ask_linux_driver() -> list[str]:
    from rocm_bootstrap.detect import detect_gfx_targets  # This is slow to import, and seldom needed.

    try:
        return [target.name for target in detect_gfx_targets()]
    except (OSError, ValueError) as error:
        raise HostError(f"Cannot tell which GPU this is: {error}", "Name its target with --arch.") from error


def _ask_clinfo() -> list[str]:
    """Run the `clinfo` of AMD's driver. rocm-bootstrap's reader of it drops a target that has features."""
    clinfo = shutil.which("clinfo")
    if clinfo is None:
        return []
    return _CLINFO_TARGET.findall(Runner(os.environ).capture([clinfo], timeout=60).text)


def native_targets() -> tuple[str, ...]:
    """Return the graphics cards' targets, or the processor's own GPU if the machine has no card."""
    targets = find_gpus()
    integrated = data.target_table().families["igpu-all"]
    cards = tuple(target for target in targets if target not in integrated)
    return cards or targets


def expand_native(text: str) -> str:
    """Replace the word `native` in a value of --arch with this machine's targets."""
    if not _NATIVE.search(text):
        return text
    targets = native_targets()
    if not targets:
        raise HostError(
            "--arch native found no AMD GPU.",
            "Install AMD's driver, or name a target or a card, as in --arch gfx1201 or --arch 9070.",
        )
    return _NATIVE.sub(",".join(targets), text)


def parse_arch(host: Host, text: str, also_known: Iterable[str] = ()) -> Arch:
    """Parse a value of --arch. `also_known` names targets to accept although rockwheel's table lacks them."""
    expanded = expand_native(text)
    if expanded != text:
        host.progress.note(f"--arch {text} is {expanded} on this machine.")
    return data.target_table().parse(expanded, also_known)
