"""Describes the files that a job stages into its copy of the tree."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.planning.environment import matching_variables
from rockwheel.config.recipe_schema import Recipe, StagedFile
from rockwheel.system.snapshot import fingerprint, snapshot


@dataclass(frozen=True)
class Staging:
    """Holds one of the recipe's staged files, with its fields filled for one job."""

    file: StagedFile
    sources: tuple[str, ...]
    """These glob patterns say where to look for the file, with the best place first."""
    content: str | None
    """rockwheel writes this text itself, in place of looking for a source."""


@dataclass(frozen=True)
class Payload:
    """Lists what one choice of targets needs in the tree besides the sources."""

    recipe: Recipe
    targets: tuple[str, ...]
    files: tuple[Staging, ...]
    flash_attention: bool
    image_folders: tuple[str, ...]
    """These folders of aotriton hold the attention kernels for the targets."""
    aotriton: Path | None
    """This is a prebuilt aotriton, with the images of every GPU family."""

    @property
    def staged_paths(self) -> list[str]:
        """Return the paths in the tree that rockwheel fills. The build itself makes the other staged files."""
        return [staging.file.path for staging in self.files if staging.sources or staging.content is not None]

    @property
    def required(self) -> tuple[str, ...]:
        """Return the paths that the wheel must hold. A folder ends in a slash."""
        files = [staging.file.path for staging in self.files if not staging.file.optional]
        folders = [f"{self.recipe.images}/{name}/" for name in self.image_folders]
        return (*files, *folders)

    @property
    def forbidden(self) -> tuple[str, ...]:
        """Return the paths that the wheel could hold only as leftovers of a build with flash attention."""
        if self.flash_attention:
            return ()
        paths = [file.path for file in self.recipe.stage if file.flash_attention]
        if self.recipe.images:
            paths.append(f"{self.recipe.images}/")
        return tuple(paths)

    def owner(self, tree: Path, variables: Mapping[str, str]) -> str:
        """Return a digest of this job's targets and of the tree's per-target files as they are now.

        A later job may keep those files only if it gets the same digest.
        """
        paths = list(self.recipe.per_target)
        if self.recipe.images_list:
            paths.append(self.recipe.images_list)
        signatures = [snapshot(tree / path) for path in paths]
        per_target_variables = matching_variables(variables, self.recipe.per_target_variables)
        return fingerprint([self.targets, self.files, signatures, per_target_variables])


def candidates(staging: Staging) -> list[Path]:
    """Return the files that a staged file's patterns match, best first. PATH is never searched."""
    files: list[Path] = []
    for pattern in staging.sources:
        files += map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207 - The pattern is absolute.
    return files
