"""Defines the keys of a recipe. docs/recipes.md describes them for users."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from rockwheel.system.text import LocalPath, Strict, TreePath, canonical_key


class StagedFile(Strict):
    """A file that the build puts into its copy of the tree, and that the wheel must then hold."""

    path: TreePath
    """The path is the same in the tree and in the wheel."""
    sources: tuple[str, ...] = ()
    content: str | None = None
    when: Literal["before-configure", "after-compile"] = "before-configure"
    flash_attention: bool = False
    optional: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Hipify(Strict):
    """How to convert a tree's CUDA code to HIP."""

    script: TreePath
    inputs: tuple[TreePath, ...]
    sentinel: TreePath
    """This file exists once the tree has been hipified."""

    @model_validator(mode="before")
    @classmethod
    def _former_name(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {"sentinel" if canonical_key(key) == "witness" else key: value for key, value in table.items()}


class Download(Strict):
    """An archive that the build needs, whose URL may depend on a file of the tree."""

    name: str
    url: str
    key_file: TreePath | None = None
    key_prefix: str = ""
    sha256: str | None = None
    given_by: str | None = None


class Origin(Strict):
    """Where `checkout` gets a project. The pins are files in the main project's tree."""

    repository: str
    release_repository: str | None = None
    """This repository has the refs that start with `release/`."""
    commit_pins: tuple[TreePath, ...] = ()
    version_pin: TreePath | None = None
    branch: str | None = None
    fallback_branch: str | None = None
    """This branch is checked out when neither the user nor a pin names a ref."""


class Feature(Strict):
    """A CMake option that CMake may turn off by itself."""

    option: Annotated[str, Field(pattern=r"^\w+$")]
    needs: tuple[str, ...] = ()
    asked_by: str | None = None
    off_values: tuple[str, ...] = ()
    list: bool = False
    warning: re.Pattern[str] | None = None
    fix: str = ""
    check: str | None = None
    """This Python expression is true in a wheel with the feature, once the recipe's module is imported."""


class Smoke(Strict):
    """A script that tests the installed wheel."""

    script: LocalPath
    gpu: bool = False


class Recipe(Strict):
    """Everything that rockwheel knows about one project."""

    format: Literal[1]
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$")]
    title: str = ""
    module: str
    main: bool = False
    """The patch options and `checkout --ref` mean this project, and its tree pins the others."""

    # Where its tree is.
    source: LocalPath | None = None
    folder: TreePath | None = None
    tree_setting: str | None = None
    """This field of `Settings` names the tree."""
    switch_setting: str | None = None
    """This field of `Settings` says whether to build the project."""
    origin: Origin | None = None
    markers: tuple[TreePath, ...] = ()

    # What its wheel is.
    version_file: TreePath | None = None
    version_suffix_variable: str | None = None
    """A project that makes its own version takes a suffix for it from this variable."""
    needs: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    rocm: bool = True
    gpu_code: bool = True
    split: bool = True

    # How its tree is prepared.
    patches: tuple[str, ...] = ()
    cherry_picks: tuple[str, ...] = ()
    patch_dirs: tuple[LocalPath, ...] = ()
    hipify: Hipify | None = None
    lint: bool = False
    stage: tuple[StagedFile, ...] = ()
    preloads: tuple[str, ...] = ()
    """The `{preloads}` field lists those of these libraries that the SDK knows."""

    # How it is built.
    requirements: tuple[TreePath, ...] = ()
    build_requires: tuple[str, ...] = ()
    download: tuple[Download, ...] = ()
    environment: dict[str, str] = {}
    default_environment: dict[str, str] = {}
    pass_environment: tuple[str, ...] = ()
    cmake_variables: tuple[str, ...] = ()
    """The build's environment variables that match one of these patterns also go to CMake with -D."""
    cmake_defines: dict[str, str] = {}
    feature: tuple[Feature, ...] = ()
    setuptools_cmake_dir: TreePath | None = None

    # What a build leaves in the tree for its targets.
    images: TreePath | None = None
    images_list: TreePath | None = None
    per_target: tuple[TreePath, ...] = ()
    per_target_variables: tuple[str, ...] = ("*",)
    """A change of a variable that matches one of these patterns counts as a change of target."""
    stamps: tuple[TreePath, ...] = ()

    smoke: tuple[Smoke, ...] = ()

    @model_validator(mode="after")
    def _check_order_of_features(self) -> "Recipe":
        earlier_options: set[str] = set()
        for feature in self.feature:
            for option in feature.needs:
                if option not in earlier_options:
                    raise ValueError(
                        f"{feature.option} needs {option}, which no feature above it has as its option"
                    )
            earlier_options.add(feature.option)
        return self
