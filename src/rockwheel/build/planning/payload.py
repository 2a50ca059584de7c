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
    """A file of the recipe, with its fields filled for one job."""

    file: StagedFile
    sources: tuple[str, ...]
    content: str | None


@dataclass(frozen=True)
class Payload:
    """What one choice of targets needs in the tree besides the sources."""

    recipe: Recipe
    targets: tuple[str, ...]
    files: tuple[Staging, ...]
    flash_attention: bool
    image_folders: tuple[str, ...]
    aotriton: Path | None
    """A prebuilt one, with the images of every family."""

    @property
    def staged_paths(self) -> list[str]:
        return [each.file.path for each in self.files if each.sources or each.content is not None]

    @property
    def required(self) -> tuple[str, ...]:
        """Wheel paths that must ship; a folder ends in a slash."""
        files = [each.file.path for each in self.files if not each.file.optional]
        return (*files, *(f"{self.recipe.images}/{name}/" for name in self.image_folders))

    @property
    def forbidden(self) -> tuple[str, ...]:
        """Wheel paths that could only be left over from another target."""
        if self.flash_attention:
            return ()
        files = [file.path for file in self.recipe.stage if file.flash_attention]
        return (*files, f"{self.recipe.images}/") if self.recipe.images else tuple(files)

    def owner(self, tree: Path, variables: Mapping[str, str]) -> str:
        """Names the build that made the tree's per-target files, and the state it left them in."""
        listed = (*self.recipe.per_target, *filter(None, [self.recipe.images_list]))
        steering = matching_variables(variables, self.recipe.per_target_variables)
        return fingerprint([self.targets, self.files, [snapshot(tree / path) for path in listed], steering])


def candidates(staging: Staging) -> list[Path]:
    """The files that the source patterns name, best first. PATH is never searched."""
    return [Path(hit) for pattern in staging.sources for hit in sorted(glob.glob(pattern, recursive=True))]  # noqa: PTH207
