"""Decides what the build backend passes to CMake."""

from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.work_folder.layout import Layout
from rockwheel.pytorch import features


def config_settings(project: PatchedProject, layout: Layout, tag: str) -> dict[str, str]:
    """Return the PEP 517 settings for scikit-build-core. Other backends get none."""
    if not project.backend.has_install_rules:
        return {}
    probe = features.probe_definitions(project.recipe.feature, layout.work)
    return {
        "build-dir": layout.cmake.as_posix(),
        "install.strip": "false",  # a DLL has nothing to strip, and llvm-strip writes the time into it
        "wheel.tags": tag,
        **{f"cmake.define.{name}": value for name, value in probe.items()},
    }
