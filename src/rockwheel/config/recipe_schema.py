"""The shape of a recipe. docs/recipes.md describes each key."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rockwheel.system.text import LocalPath, Strict, TreePath, canonical_key


class StagedFile(Strict):
    path: TreePath
    """In the source tree, and in the wheel."""
    sources: tuple[str, ...] = ()
    content: str | None = None
    when: Literal["before-configure", "after-compile"] = "before-configure"
    flash_attention: bool = False
    optional: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Hipify(Strict):
    script: TreePath
    inputs: tuple[TreePath, ...]
    sentinel: TreePath
    """A file that exists once the tree has been hipified."""

    @model_validator(mode="before")
    @classmethod
    def _former_name(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {"sentinel" if canonical_key(key) == "witness" else key: value for key, value in table.items()}


class Download(Strict):
    name: str
    url: str
    key_file: TreePath | None = None
    key_prefix: str = ""
    sha256: str | None = None
    given_by: str | None = None


class Origin(Strict):
    """Where `checkout` gets a companion. The pins are files of the PyTorch tree."""

    repository: str
    commit_pins: tuple[TreePath, ...] = ()
    version_pin: TreePath | None = None
    branch: str | None = None


class Feature(Strict):
    """Something that CMake may turn off by itself."""

    option: Annotated[str, Field(pattern=r"^\w+$")]
    needs: tuple[str, ...] = ()
    asked_by: str | None = None
    off_values: tuple[str, ...] = ()
    list: bool = False
    warning: re.Pattern[str] | None = None
    fix: str = ""
    check: str | None = None
    """A Python expression that is true in a wheel with the feature, once the recipe's module is imported."""


class Smoke(Strict):
    script: LocalPath
    gpu: bool = False


class Recipe(Strict):
    format: Literal[1]
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$")]
    title: str = ""
    module: str
    source: LocalPath | None = None
    folder: TreePath | None = None
    origin: Origin | None = None
    markers: tuple[TreePath, ...] = ()
    version_file: TreePath | None = None
    needs: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    rocm: bool = True
    gpu_code: bool = True
    requirements: tuple[TreePath, ...] = ()
    build_requires: tuple[str, ...] = ()
    patches: tuple[str, ...] = ()
    cherry_picks: tuple[str, ...] = ()
    patch_dirs: tuple[LocalPath, ...] = ()
    hipify: Hipify | None = None
    lint: bool = False
    environment: dict[str, str] = {}
    default_environment: dict[str, str] = {}
    pass_environment: tuple[str, ...] = ()
    feature: tuple[Feature, ...] = ()
    stage: tuple[StagedFile, ...] = ()
    images: TreePath | None = None
    images_list: TreePath | None = None
    download: tuple[Download, ...] = ()
    generated: tuple[TreePath, ...] = ()
    """Ignored: what a build writes stays in its own copy of the tree."""
    per_target: tuple[TreePath, ...] = ()
    stamps: tuple[TreePath, ...] = ()
    setuptools_cmake_dir: TreePath | None = None
    smoke: tuple[Smoke, ...] = ()

    @model_validator(mode="after")
    def _needed_features_come_first(self) -> "Recipe":
        for place, feature in enumerate(self.feature):
            for option in set(feature.needs) - {each.option for each in self.feature[:place]}:
                raise ValueError(
                    f"{feature.option} needs {option}, which no feature above it has as its option"
                )
        return self
