"""The AMD GPUs of this machine, and `--arch native`."""

import re
from collections.abc import Iterable

from rockwheel import data
from rockwheel.core.errors import HostError
from rockwheel.core.targets import Arch
from rockwheel.system.host import Host

_NATIVE = re.compile(r"(?i)\bnative\b")


def find_gpus() -> tuple[str, ...]:
    """Their targets, from the driver's `clinfo` on Windows and from sysfs on Linux."""
    from rocm_bootstrap.detect import detect_gfx_targets

    try:
        return tuple(target.name for target in detect_gfx_targets())
    except (OSError, ValueError) as error:
        raise HostError(f"Cannot tell which GPU this is: {error}", "Name its target with --arch.") from error


def native_targets() -> tuple[str, ...]:
    """Beside a graphics card, the processor's own small GPU is not what people mean."""
    found = find_gpus()
    integrated = data.target_table().families["igpu-all"]
    return tuple(target for target in found if target not in integrated) or found


def without_native(text: str) -> str:
    if not _NATIVE.search(text):
        return text
    if not (targets := native_targets()):
        raise HostError(
            "--arch native found no AMD GPU.",
            "Install AMD's driver, or name a target or a card, as in --arch gfx1201 or --arch 9070.",
        )
    return _NATIVE.sub(",".join(targets), text)


def parse_arch(host: Host, text: str, also_known: Iterable[str] = ()) -> Arch:
    """A user's `--arch`."""
    if (spelled := without_native(text)) != text:
        host.progress.note(f"--arch {text} is {spelled}")
    return data.target_table().parse(spelled, also_known)
