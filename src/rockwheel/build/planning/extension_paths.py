"""Refuses folders in which PyTorch cannot build a HIP extension, before hours are spent on PyTorch itself.

On Windows, hipcc splits its arguments at spaces. PyTorch's `BuildExtension` therefore turns every space in an
include folder into a backslash, and the compiler finds none of that folder's headers.
"""

from rockwheel.build.planning.job import Job
from rockwheel.core.errors import UsageError


def check_extension_paths(job: Job) -> None:
    """Raise an error if this Windows job builds a HIP extension, and its headers have a space in their path."""
    if not _builds_hip_extension(job):
        return
    places = [
        ("the work folder", job.layout.work, r"Give --work-dir a folder such as C:\w."),
        ("the ROCm SDK", job.toolchain.sdk.site, r"Install it in a virtual environment such as C:\rocm."),
        ("Python", job.toolchain.python.executable, r"Install Python in a folder such as C:\Python312."),
    ]
    with_spaces = [(name, path, fix) for name, path, fix in places if " " in str(path.absolute())]
    if with_spaces:
        named = " and ".join(f"{name} ({path})" for name, path, _ in with_spaces)
        raise UsageError(
            f"{job.project.recipe.name} is a HIP extension, which PyTorch cannot build on Windows with a space "
            f"in the path of {named}.",
            " ".join(fix for _, _, fix in with_spaces),
        )


def _builds_hip_extension(job: Job) -> bool:
    """Return whether the project has GPU code and compiles it with PyTorch's `BuildExtension`."""
    recipe = job.project.recipe
    return bool(recipe.rocm and recipe.gpu_code and recipe.needs and job.project.uses_build_extension)
