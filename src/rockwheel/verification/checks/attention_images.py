"""aotriton has its kernel images for each target, and for no other."""

from rockwheel import data
from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.pytorch import aotriton
from rockwheel.verification.gpu.code import files_at_run_time, runs_on, targets_by_file
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    wanted = wheels.expect.targets
    shipped = aotriton.image_folders(map(installed_path, wheels.wheel.files)) if wanted else {}
    for folder, family in sorted(shipped.items()):
        if not wheels.environment and not any(aotriton.serves(family, target) for target in wanted):
            message = f"{folder} holds attention images for {family}, which was not asked for."
            fix = "Add a target of that family to --arch, or build again with --clean."
            yield Finding("extra-gpu-target", "warning", folder, family, message, fix, cause="images")
    dll = next(iter(wheels.wheel.named(aotriton.DLL)), None)
    if dll is None:
        return
    holders = targets_by_file(wheels).values()
    codes = {code for codes in holders for code in codes}
    built = [name for name in data.target_table().targets if any(runs_on(code, name) for code in codes)]
    if not all(holders) or not (wanted or built):
        lacking = "give --arch" if all(holders) else "the GPU code is in device wheels"
        yield Skipped("attention-images", f"the targets are not known: {lacking}")
        return
    families = aotriton.image_folders(files_at_run_time(wheels)).values()
    # Where the target has no code either, that is the cause.
    for target in [it for it in wanted or built if not codes or any(runs_on(code, it) for code in codes)]:
        images = aotriton.images_folder(installed_path(dll), target)
        if images and not any(aotriton.serves(family, target) for family in families):
            message = f"{aotriton.DLL} has no attention images for {target}: {images} is absent or empty."
            fix = (
                "Ship that folder, name the wheel that has it with --with, or build without flash attention."
            )
            fix = wheels.device_fix(target) or fix
            yield Finding("missing-gpu-target", "error", images, target, message, fix)
