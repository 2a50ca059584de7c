"""A distribution is installed once, for Windows, with metadata that can be read."""

from rockwheel.core.findings import Finding
from rockwheel.verification.distributions.on_disk import InstalledDistribution, UnlistedPackage
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet


def check(wheels: WheelSet) -> Results:
    wheel = wheels.wheel
    if isinstance(wheel, UnlistedPackage):
        message = f"No RECORD lists the files of {wheel.label}, so a lost or changed one goes unseen."
        fix = UserFix("If it does not import, delete its folder and install it again.")
        yield Finding("record-mismatch", "warning", wheel.label, wheel.label, message, fix)
    if not isinstance(wheel, InstalledDistribution):
        return
    if wheel.damage:
        message = f"{wheel.dist_info} {wheel.damage}."
        fix = UserFix(f"Delete that folder. {wheels.reinstall()}")
        yield Finding("bad-metadata", "error", wheel.dist_info, "dist-info", message, fix)
    if platform := wheel.foreign_platform:
        message = f"{wheel.label} is built for {platform}, not for Windows."
        yield Finding("wrong-machine", "error", wheel.dist_info, wheel.name.name, message, wheels.reinstall())
    twins = (other for other in wheels.together if other.name.name == wheel.name.name and other.record)
    if wheel.record and (twin := next(twins, None)):
        message = f"{wheel.label} and {twin.label} are both installed, so their files are mixed."
        uninstall = wheels.pip_fix(f"uninstall {wheel.name.name}", "until none is left")
        fix = UserFix(f"{uninstall} Then install it again.")
        yield Finding("bad-requirement", "error", wheel.dist_info, wheel.name.name, message, fix)
