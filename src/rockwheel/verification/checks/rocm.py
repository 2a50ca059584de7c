"""Checks that a wheel uses the GPU runtime that its version names, and that the ROCm SDK and driver can serve it."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from rockwheel.core.findings import Finding, Severity, Skipped
from rockwheel.formats.sources.python_source import constants
from rockwheel.formats.sources.rocm_init import SDK_TABLE_NAME, RocmInit, SdkLibrary, parse_sdk_libraries
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import dependencies
from rockwheel.verification.distributions.on_disk import Folder
from rockwheel.verification.distributions.scan import is_library
from rockwheel.verification.gpu.code import recipe_of, targets_by_file
from rockwheel.verification.loading.known_dlls import matches
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet, short_list

_ROCM_LABEL = re.compile(r"(?:^|\.)(?:dev)?rocmv?(?P<release>\d+(?:\.\d+){0,2})")
_CUDA_LABEL = re.compile(r"(?:^|\.)(?:dev)?cu(?P<major>\d\d)\d")
_HIP_DLL = re.compile(r"amdhip64(?:_(?P<major>\d+))?\.dll", re.IGNORECASE)
_CUDA_DLL = re.compile(r"cudart64_(?P<major>\d\d)\d?\.dll", re.IGNORECASE)
_HIP_WITHOUT_A_NUMBER = 5
_NEWEST_KNOWN_HIP = 7  # later releases of ROCm are not known to have renamed the DLL
_SDK_PACKAGE_PREFIX = "_rocm_sdk_"
_MAX_SDK_TABLE_BYTES = 1 << 20


def check_gpu_support(wheels: WheelSet) -> Results:
    """Report a build of PyTorch, or of a companion with kernels, that should support AMD GPUs and does not.

    It should if its version says `rocm`, or if it is installed beside the ROCm SDK. The second case arises when a
    pip upgrade has replaced the ROCm build with one from PyPI. A companion still works on the CPU, so it only warns.
    """
    wheel = wheels.wheel
    is_labelled = _rocm_release(wheel.name.version) is not None
    sdk = _installed_sdk(wheels)
    if not (is_labelled or sdk) or (wheels.expect.targets and not targets_by_file(wheels)):
        return  # with --arch, a wheel without GPU code is a `missing-gpu-target`
    evidence = _evidence_of_no_hip(wheels)
    recipe = recipe_of(wheel) if evidence else None
    if recipe is None or recipe.name != wheel.project or not recipe.gpu_code:
        return
    message = f"{wheel.label} has no GPU support for AMD cards: {evidence}. "
    if is_labelled:
        message += "Its version says ROCm, but it was built without."
    elif sdk:
        message += (
            f"{sdk.label} is installed, so pip has probably replaced the ROCm build with one from PyPI."
        )
    fix = wheels.rocm_build_fix("your card") or (
        "Build it again, and see that CMake finds HIP and keeps USE_ROCM on. Or take `rocm` out of its version."
    )
    severity: Severity = "error" if recipe.main else "warning"
    yield Finding("no-gpu-support", severity, wheel.path.name, wheel.project, message, fix)


def check_runtime_matches_label(wheels: WheelSet) -> Results:
    """Report each binary that imports another GPU runtime than a label such as `+rocm7.14` or `+cu128` names."""
    version = wheels.wheel.name.version
    if not version.local:
        return
    for edge in wheels.graph.edges:
        if edge.importer in wheels.wheel.files and _contradicts_label(edge.dll, version):
            message = f"{edge.importer} imports {edge.dll}, and the wheel's version is {version}."
            fix = (
                "Build it from a clean folder against the SDK that the version names, or correct the version."
            )
            yield wheels.graph.finding(edge, "wrong-runtime", "error", message, fix)


def check_rocm_init(wheels: WheelSet) -> Results:
    """Report a `_rocm_init.py` that is invalid, or that disagrees with the wheel's version or requirements."""
    init = wheels.wheel.rocm_init
    if init is None:
        return
    for subject, message in _rocm_init_faults(wheels.wheel, init):
        fix = "Take the version, the rocm requirement and _rocm_init.py from one SDK."
        yield Finding("bad-metadata", "error", init.path, subject, message, fix)


def check_preloads(wheels: WheelSet) -> Results:
    """Report each library that `_rocm_init.py` preloads and that the ROCm SDK does not know or does not have."""
    init = wheels.wheel.rocm_init
    if init is None or init.fault or init.preloads == ():
        return
    if init.preloads is None:
        yield Skipped("preloads", f"{init.path} computes the names that it preloads")
        return
    libraries = _sdk_libraries(wheels)
    if libraries is None:
        yield Skipped("preloads", "the ROCm SDK's list of libraries, rocm_sdk/_dist_info.py, was not seen")
        return
    for name in init.preloads:
        fault = _preload_fault(wheels, name, libraries)
        if fault is None:
            continue
        message = f"{init.path} preloads {name}, {fault}, so the import fails."
        fix = f"Take {name} out of preload_shortnames, or require the ROCm SDK that the wheel was built with."
        if wheels.environment:
            sdk = f"rocm[libraries]=={init.version}" if init.version else "rocm[libraries]"
            reinstall = wheels.pip_fix(f'install --force-reinstall "{sdk}"')
            fix = UserFix(f"{reinstall} If the fault stays, install another build of {wheels.wheel.project}.")
        yield Finding("bad-preload", "error", init.path, name, message, fix)


def check_amd_driver(wheels: WheelSet) -> Results:
    """Warn, on the Windows machine itself, if AMD's driver lacks the version of HIP that a distribution uses."""
    if not (wheels.environment and wheels.environment.system):
        return
    system32 = wheels.environment.system[-1]
    driver_dlls = [name for name in system32.files if _HIP_DLL.fullmatch(name)]
    for edge in wheels.graph.edges:
        if not _HIP_DLL.fullmatch(edge.dll) or system32.named(edge.dll):
            continue
        # Where only the driver could provide the DLL, the finding is a `missing-dll`.
        if edge.provider.kind in ("missing", "driver") or edge.importer not in wheels.loaded_at_import:
            continue
        if driver_dlls:
            state = f"has only {', '.join(driver_dlls)}, so the driver is older"
        else:
            state = "has none, so no AMD driver seems to be installed"
        message = f"{edge.importer} uses {edge.dll}. {system32.path} {state}, and the card may not be found."
        fix = UserFix("Install AMD's current Adrenalin driver.")
        yield wheels.graph.finding(edge, "outdated-runtime", "warning", message, fix)
        return


def _rocm_release(version: Version) -> list[str] | None:
    """Return the numbers of the ROCm release that a version's label names, or None if it names none."""
    label = _ROCM_LABEL.search(version.local or "")
    return label["release"].split(".") if label else None


def _installed_sdk(wheels: WheelSet) -> Distribution | None:
    """Return a part of the ROCm SDK from the environment, or None if there is no environment or no SDK in it."""
    if not wheels.environment:
        return None
    parts = (
        other for other in wheels.others if other.project == "rocm" or other.project.startswith("rocm-sdk-")
    )
    return next(parts, None)


def _evidence_of_no_hip(wheels: WheelSet) -> str | None:
    """Return a clause that shows that the wheel was built without HIP, or None if nothing shows that."""
    wheel = wheels.wheel
    for package in sorted(wheel.packages):
        version_file = f"{package}/version.py"
        if wheel.code.has(version_file):
            values = constants(wheel.code.text(version_file))
            if "hip" in values and values["hip"] is None:
                return f"{version_file} says `hip = None`"
    imports_hip = any(
        _HIP_DLL.fullmatch(edge.dll) for edge in wheels.graph.edges if edge.importer in wheel.files
    )
    # If a binary is lost or damaged, it may be the one with the GPU code.
    is_intact = not any(map(is_library, wheel.lost_files)) and not any(
        binary.fault for binary in wheels.binaries
    )
    if wheel.libraries and is_intact and not imports_hip and not targets_by_file(wheels):
        return "none of its binaries has AMD GPU code or imports HIP"
    return None


def _contradicts_label(dll: str, version: Version) -> bool:
    """Return whether the DLL is a GPU runtime, and another one than the version's label names."""
    hip, cuda = _HIP_DLL.fullmatch(dll), _CUDA_DLL.fullmatch(dll)
    if not (hip or cuda):
        return False
    if release := _rocm_release(version):
        if not hip:
            return True
        labelled, linked = int(release[0]), int(hip["major"] or _HIP_WITHOUT_A_NUMBER)
        return not min(labelled, _NEWEST_KNOWN_HIP) <= linked <= labelled
    if cuda_label := _CUDA_LABEL.search(version.local or ""):
        return not cuda or cuda["major"] != cuda_label["major"]
    return False


def _rocm_init_faults(wheel: Distribution, init: RocmInit) -> Iterator[tuple[str, str]]:
    """Yield a subject and a message for each fault of the file."""
    if init.fault:
        yield "rocm-init", f"{init.path} {init.fault}."
    always_required = (dependency for dependency in dependencies(wheel) if not dependency.extra)
    sdk_requirements = [
        dependency.requirement for dependency in always_required if dependency.project == "rocm"
    ]
    if not sdk_requirements and wheel.kind != "folder":
        yield "rocm-requirement", f"{init.path} loads the ROCm SDK, and METADATA does not require rocm."
    if init.version is None:
        return
    expects = f"{init.path} expects ROCm {init.version}"
    for requirement in sdk_requirements:
        if not _admits_expected_sdk(requirement, init.version):
            yield "rocm-version", f"{expects}, and METADATA requires {requirement}."
    labelled = _rocm_release(wheel.name.version)
    expected = re.match(r"\d+(?:\.\d+){0,2}", init.version)
    if labelled and expected:
        # Either may leave out the last numbers, so only those that both have are compared.
        numbers = zip(labelled, expected[0].split("."), strict=False)
        if any(in_label != in_file for in_label, in_file in numbers):
            yield "version-label", f"{expects}, and the wheel's version is {wheel.name.version}."


def _admits_expected_sdk(requirement: Requirement, expected: str) -> bool:
    """Return whether the requirement agrees with the version that `_rocm_init.py` expects, which may hold a `*`."""
    if "*" in expected:
        pins = (clause.version for clause in requirement.specifier if clause.operator == "==")
        return all("*" in pin or fnmatchcase(pin, expected) for pin in pins)
    try:
        return requirement.specifier.contains(expected, prereleases=True)
    except InvalidVersion:
        return False


def _sdk_libraries(wheels: WheelSet) -> dict[str, SdkLibrary] | None:
    """Return the libraries that the ROCm SDK at hand can preload, or None if its list is not there."""
    for distribution in wheels.others:
        holder = distribution
        if distribution.kind == "folder" and distribution.label.startswith(_SDK_PACKAGE_PREFIX):
            # One of the SDK's packages was given by its folder. The list is in the package beside it.
            holder = Folder(distribution.path.resolve().with_name("rocm_sdk"))
        for path in holder.named(SDK_TABLE_NAME):
            if (PurePosixPath(path).parent.name or holder.label) == "rocm_sdk":
                return parse_sdk_libraries(holder.read(path, _MAX_SDK_TABLE_BYTES))
    return None


def _preload_fault(wheels: WheelSet, name: str, libraries: Mapping[str, SdkLibrary]) -> str | None:
    """Return a clause that says why the SDK cannot preload this name, or None if it can or if that is unknown."""
    library = libraries.get(name)
    if library is None:
        return f"which this ROCm SDK does not know (it has {short_list(sorted(libraries))})"
    if not library.required_dll:
        return None
    package = _SDK_PACKAGE_PREFIX + library.package  # older SDKs add a family of targets to this name
    holders = [
        other
        for other in wheels.others
        if any(folder.startswith(package) for folder in (*other.packages, other.label))
    ]
    if not holders:
        return f"whose package rocm-sdk-{library.package} is not installed" if wheels.environment else None
    dlls = (PurePosixPath(path).name for holder in holders for path in holder.libraries)
    if any(matches(dll, [library.required_dll]) for dll in dlls):
        return None
    return f"but {holders[0].label} has no {library.required_dll}"
