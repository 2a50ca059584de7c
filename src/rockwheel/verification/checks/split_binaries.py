"""Each wrapper of a split binary leads to its marker, and each source file had code for the targets."""

from rockwheel.core.findings import Finding
from rockwheel.formats.gpu.split_manifest import MANIFEST_NAME
from rockwheel.verification.gpu.code import bundle_lacks, runs_on
from rockwheel.verification.gpu.split_set import manifest, split_binaries
from rockwheel.verification.wheel_set import Results, WheelSet

_FIX = "Split the fat wheel again with `rockwheel split`, and change no file afterwards."


def check(wheels: WheelSet) -> Results:
    binaries, recorded = split_binaries(wheels.wheel), manifest(wheels.wheel)
    for path, fault in binaries.items():
        if isinstance(fault, str):
            yield Finding("bad-split-binary", "error", path, path, f"{path} is split, but {fault}.", _FIX)
    valid = {path: markers for path, markers in binaries.items() if not isinstance(markers, str)}
    if isinstance(recorded, str):
        path = f"{wheels.wheel.dist_info}/{MANIFEST_NAME}"
        yield Finding("bad-metadata", "error", path, MANIFEST_NAME, f"Cannot read {path}: {recorded}.", _FIX)
    elif recorded and valid == binaries:
        paths = {markers[0].kernel_name: path for path, markers in valid.items() if markers}
        for name in sorted(paths.keys() | recorded.bundles.keys()):
            path, bundles = paths.get(name, name), recorded.bundles.get(name, ())
            count = len(valid.get(path, ()))
            if count != len(bundles):
                message = f"{path} had {len(bundles)} wrappers when it was split, and the wheel has {count} of them."
                yield Finding("bad-split-binary", "error", path, path, message, _FIX)
            for target in wheels.expect.targets:
                lacking = sum(bundle_lacks(bundle, target) for bundle in bundles if bundle)
                if lacking or not any(runs_on(code, target) for bundle in bundles for code in bundle):
                    message = (
                        f"{lacking or count} of the {count} source files in {path} have no code for {target}."
                    )
                    fix = f"Compile every GPU source file for {target}, then split again."
                    yield Finding("missing-gpu-target", "error", path, target, message, fix)
