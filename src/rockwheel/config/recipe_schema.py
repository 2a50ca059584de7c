"""Defines the keys of a recipe. docs/recipes.md describes them for users."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, model_validator

from rockwheel.config.suite_schema import SuiteKeys
from rockwheel.system.text import LocalPath, Strict, TreePath, canonical_key


def _check_project_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise ValueError(
            "a wheel's name must start with a letter or digit, and have only A-Z, 0-9, '_', '.' and '-'"
        )
    return name


def _check_cmake_name(name: str) -> str:
    if not re.fullmatch(r"\w+", name):
        raise ValueError("a CMake variable's name must have only letters, digits and '_'")
    return name


_CMakeName = Annotated[str, AfterValidator(_check_cmake_name)]


class StagedFile(Strict):
    """Describes a file that the build puts into its copy of the tree, and that the wheel must then hold."""

    path: TreePath
    """The path is the same in the tree and in the wheel."""
    sources: tuple[str, ...] = ()
    """The first file that these patterns find is copied, unless `content` gives the text."""
    content: str | None = None
    when: Literal["before-configure", "after-compile"] = "before-configure"
    flash_attention: bool = False
    """Only a build with flash attention has this file."""
    optional: bool = False
    version: str | None = None
    """The SBOM gives this and the next two for a DLL, in place of what rockwheel finds out or knows."""
    origin: str | None = None
    licence: str | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Hipify(Strict):
    """Names the script that converts a tree's CUDA code to HIP."""

    script: TreePath
    inputs: tuple[TreePath, ...]
    """A change to a file in one of these folders makes hipify run again."""

    @classmethod
    def prepare_table(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Drop `witness` and `sentinel`, which format 1 allows and nothing reads."""
        return {
            key: value for key, value in table.items() if canonical_key(key) not in ("witness", "sentinel")
        }


class Download(Strict):
    """Describes an archive that the build needs, whose URL may depend on a file of the tree."""

    name: str
    """The field of this name holds the folder into which the archive was unpacked."""
    url: str
    key_file: TreePath | None = None
    """The text or JSON of this file fills `{key}` in the URL and the SHA-256."""
    key_prefix: str = ""
    """This download applies only if the key file starts with this text."""
    sha256: str | None = None
    given_by: str | None = None
    """This environment variable may name a local copy, which is then used in place of the download."""


class Origin(Strict):
    """Says where `checkout` gets a project. The pins are files in the main project's tree."""

    repository: str
    release_repository: str | None = None
    """This repository has the refs that start with `release/`."""
    commit_pins: tuple[TreePath, ...] = ()
    version_pin: TreePath | None = None
    branch: str | None = None
    fallback_branch: str | None = None
    """This branch is checked out when neither the user nor a pin names a ref."""


class Feature(Strict):
    """Describes a CMake option that CMake may turn off by itself."""

    option: _CMakeName
    needs: tuple[str, ...] = ()
    """If the user turns off one of these earlier options, this feature is off on purpose too."""
    asked_by: str | None = None
    """The feature is wanted only if this other variable is set, and not to one of `off_values`."""
    off_values: tuple[str, ...] = ()
    list: bool = False
    """The option is a list, and CMake must keep each of its items."""
    warning: re.Pattern[str] | None = None
    """This pattern finds the messages in which CMake says why it dropped the feature."""
    fix: str = ""
    check: str | None = None
    """This Python expression is true in a wheel with the feature, once the recipe's module is imported."""


class Smoke(Strict):
    """Names a script that tests the installed wheel."""

    script: LocalPath
    gpu: bool = False


class Recipe(SuiteKeys):
    """Holds everything that rockwheel knows about one project."""

    format: Literal[1]
    name: Annotated[str, AfterValidator(_check_project_name)]
    title: str = ""
    module: str = ""
    """The import check imports this. By default, the wheel's files decide."""
    main: bool = False
    """The patch options and `checkout --ref` mean this project, and its tree pins the others."""

    # These keys say where its tree is.
    source: LocalPath | None = None
    folder: TreePath | None = None
    tree_setting: str | None = None
    """This field of `Settings` names the tree."""
    switch_setting: str | None = None
    """This field of `Settings` says whether to build the project."""
    origin: Origin | None = None
    markers: tuple[TreePath, ...] = ()

    # These keys describe its wheel.
    version_file: TreePath | None = None
    version_suffix_variable: str | None = None
    """A project that makes its own version takes a suffix for it from this variable."""
    needs: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    rocm: bool = True
    gpu_code: bool = True
    split: bool = True

    # These keys prepare the copy of its tree.
    patches: tuple[str, ...] = ()
    cherry_picks: tuple[str, ...] = ()
    patch_dirs: tuple[LocalPath, ...] = ()
    hipify: Hipify | None = None
    lint: bool = False
    stage: tuple[StagedFile, ...] = ()
    preloads: tuple[str, ...] = ()
    """The `{preloads}` field lists those of these libraries that the SDK knows."""

    # These keys set up its build.
    requirements: tuple[TreePath, ...] = ()
    build_requires: tuple[str, ...] = ()
    download: tuple[Download, ...] = ()
    environment: dict[str, str] = {}
    default_environment: dict[str, str] = {}
    pass_environment: tuple[str, ...] = ()
    cmake_variables: tuple[str, ...] = ()
    """The build's environment variables that match one of these patterns also go to CMake with -D."""
    cmake_defines: dict[_CMakeName, str] = {}
    config_settings: dict[str, str] = {}
    """The build backend gets these PEP 517 settings."""
    feature: tuple[Feature, ...] = ()
    setuptools_cmake_dir: TreePath | None = None

    # These keys list what a build leaves in the tree for its targets.
    images: TreePath | None = None
    images_list: TreePath | None = None
    per_target: tuple[TreePath, ...] = ()
    per_target_variables: tuple[str, ...] = ("*",)
    """A change of a variable that matches one of these patterns counts as a change of target."""
    stamps: tuple[TreePath, ...] = ()

    smoke: tuple[Smoke, ...] = ()

    @property
    def variables(self) -> dict[str, str]:
        """Return every value that the recipe gives to the environment, CMake or the backend, with its fields unfilled."""
        return self.default_environment | self.environment | self.cmake_defines | self.config_settings

    def uses_field(self, name: str) -> bool:
        """Return whether any text of the recipe, such as a variable or a staged file, has this field."""
        return f"{{{name}}}" in self.model_dump_json()

    @classmethod
    def prepare_table(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Drop `generated`, which format 1 allows and nothing reads."""
        return {key: value for key, value in table.items() if canonical_key(key) != "generated"}

    @model_validator(mode="after")
    def _check_order_of_features(self) -> "Recipe":
        """Refuse a feature that needs a later one, since features are decided from first to last."""
        earlier_options: set[str] = set()
        for feature in self.feature:
            for option in feature.needs:
                if option not in earlier_options:
                    raise ValueError(
                        f"{feature.option} needs {option}, which no feature above it has as its option"
                    )
            earlier_options.add(feature.option)
        return self
