"""Fills a recipe's `{fields}` for one job, which gives its staged files, environment and CMake arguments."""

import glob
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rockwheel.build.backend import torch_extension
from rockwheel.build.extension_wheel import ExtensionSpec
from rockwheel.build.planning.cmake_arguments import forwarded_variables, scikit_build_settings
from rockwheel.build.planning.configs import BuildConfig, BuiltWheel
from rockwheel.build.planning.environment import (
    NINJA_STATUS,
    Environment,
    compose_environment,
    launcher_command,
    matching_variables,
    tool_variables,
)
from rockwheel.build.planning.extension_variables import build_extension_variables, extension_variables
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.planning.payload import Payload, Staging
from rockwheel.build.work_folder.layout import Layout
from rockwheel.config.extensions import TORCH
from rockwheel.config.recipe_schema import StagedFile
from rockwheel.config.recipes import expand
from rockwheel.config.settings import Settings
from rockwheel.core.versions import extension_suffix
from rockwheel.formats.sources import rocm_init
from rockwheel.pytorch import cmake_probe, features, flash_attention
from rockwheel.system.host import Host
from rockwheel.toolchain import libuv
from rockwheel.toolchain.compiler_cache import CompilerCache

_ANY_VERSION = "1"
"""This stands in for an extension's own version, which only its build reveals."""


@dataclass(frozen=True)
class RecipeValues:
    """Applies a project's recipe to one Python and one choice of targets. docs/recipes.md lists the fields."""

    settings: Settings
    host: Host
    project: PatchedProject
    config: BuildConfig
    layout: Layout
    version: str | None
    built: Mapping[str, BuiltWheel]
    """This has the wheels that earlier jobs built for the same Python and targets, by project."""
    aotriton: Path | None
    """This is the folder of the prebuilt aotriton, if --aotriton names one."""

    def payload(self) -> Payload:
        """Return what the job stages into its copy of the tree."""
        recipe, targets = self.project.recipe, self.config.arch.targets
        flash = self._has_flash_attention
        files = tuple(self._staging(file) for file in recipe.stage if flash or not file.flash_attention)
        if not flash:
            return Payload(recipe, targets, files, flash_attention=False, image_folders=(), aotriton=None)
        images = flash_attention.choose_images(recipe, self.project.source, self.aotriton, targets)
        return Payload(
            recipe, targets, files, flash_attention=True, image_folders=images, aotriton=self.aotriton
        )

    def environment(self, epoch: int, compilers: int, compiler_cache: CompilerCache | None) -> Environment:
        """Return the job's environment. `epoch` dates the build's files, and `compilers` may run at once."""
        recipe, layout = self.project.recipe, self.layout
        targets = self.config.arch.targets if recipe.rocm else None
        composed = {"PYTHONUTF8": "1", "SOURCE_DATE_EPOCH": str(epoch)}
        composed |= tool_variables(self.host, self.config.toolchain, layout, targets)
        if self.project.extension and targets is not None:
            composed |= extension_variables(self.config.toolchain, layout, targets)
            if self.project.uses_build_extension:
                composed |= build_extension_variables(
                    self.config.toolchain, launcher_command(self.host, layout)
                )
        if self.host.windows and not self.project.backend.has_install_rules:
            # A setup.py may run CMake, which would find only a Python that is in the registry.
            installation = self.config.toolchain.python.installation.as_posix()
            composed |= {"Python_ROOT_DIR": installation, "Python3_ROOT_DIR": installation}
        if not self.project.backend.has_install_rules and (recipe.feature or recipe.cmake_defines):
            # PyTorch's setup.py passes only CMAKE_* and its kin with -D. The probe reads the rest from here.
            composed |= cmake_probe.probe_definitions(layout.work)
            composed |= self._cmake_defines()
        composed |= self._expand_all(recipe.environment)
        composed |= self.settings.env

        neutral = {"MAX_JOBS": str(compilers), "CMAKE_BUILD_PARALLEL_LEVEL": str(compilers)}
        if compiler_cache and recipe.rocm:
            neutral |= compiler_cache.environment(layout.work)
        if self.settings.shard and self.project.uses_build_extension:
            neutral[torch_extension.SHARD] = self.settings.shard
        # An older ninja stops at a placeholder that it does not know.
        if any(requirement.startswith("ninja>=1.13") for requirement in recipe.build_requires):
            neutral["NINJA_STATUS"] = NINJA_STATUS
        defaults = self._expand_all(recipe.default_environment) | self.project.version_variables(
            self.settings
        )
        environment = compose_environment(
            caller=self.host.environment,
            composed=composed,
            defaults=defaults,
            also_passed=recipe.pass_environment,
            neutral=neutral,
            given_by_user=self.settings.env,
        )
        return environment.with_debug_symbols() if self.settings.debug else environment

    def config_settings(self, environment: Environment) -> dict[str, str]:
        """Return the job's PEP 517 settings. Only scikit-build-core gets any besides the recipe's."""
        from_recipe = self._expand_all(self.project.recipe.config_settings)
        if not self.project.backend.has_install_rules:
            return from_recipe
        forwarded = forwarded_variables(self.project.recipe, environment.cache_key_variables)
        definitions = self._cmake_defines() | forwarded
        return from_recipe | scikit_build_settings(self.layout, self.config.toolchain.python.tag, definitions)

    def extension_spec(self) -> ExtensionSpec | None:
        """Return what a wheel of --project gets besides the backend's files, or None for any other wheel."""
        recipe, sdk = self.project.recipe, self.config.toolchain.sdk
        if not (self.project.extension and recipe.rocm):
            return None
        suffix = self.project.wheel_version(_ANY_VERSION, sdk.version, self.settings).removeprefix(
            _ANY_VERSION
        )
        torch = self.built.get(TORCH) if TORCH in recipe.needs else None
        if torch and not self.settings.version_suffix:
            suffix = extension_suffix(suffix, torch.version)
        return ExtensionSpec(
            version_suffix=suffix,
            sdk_version=sdk.version,
            sdk_libraries=self._sdk_libraries,
            preloads=tuple(self._preloads()),
            imports_torch=torch is not None,
            module=recipe.module,
        )

    @cached_property
    def _has_flash_attention(self) -> bool:
        requested = self.settings.enable_pytorch_flash_attention
        return flash_attention.is_enabled(self.project.recipe, self.config.arch.targets, requested)

    @cached_property
    def _fields(self) -> dict[str, str]:
        """Return the value of each `{field}` for this job. A folder that the job lacks is an empty text."""
        recipe, toolchain, targets = self.project.recipe, self.config.toolchain, self.config.arch.targets
        uses_prebuilt_aotriton = self._has_flash_attention and self.aotriton
        fields = {
            "version": self.version or "",
            "build_number": str(self.settings.pytorch_build_number),
            "sdk_version": toolchain.sdk.version,
            "preloads": json.dumps(self._preloads()),
            "flash_attention": "ON" if self._has_flash_attention else "OFF",
            "pins": "".join(
                f"|{name}=={self.built[name].version}" for name in recipe.pins if name in self.built
            ),
            "redist": toolchain.environment.get("VCTOOLSREDISTDIR", ""),
            "libuv": self._libuv_folder(),
            "build": str(self.layout.cmake),
            "aotriton": flash_attention.staged_prefix(self.layout.work) if uses_prebuilt_aotriton else "",
            "sep": os.sep,
            "targets": ";".join(targets),
            "targets_with_commas": ",".join(targets),
            "targets_with_spaces": " ".join(targets),
            "sdk_root": toolchain.sdk.root.as_posix(),
            "sdk_bin": toolchain.sdk.bin.as_posix(),
            "sdk_cmake": toolchain.sdk.cmake.as_posix(),
            "llvm_bin": toolchain.llvm.bin.as_posix(),
        }
        for name in recipe.needs:
            if name in self.built:
                fields[f"{name}_version"] = self.built[name].version
        for name, folder in self.project.downloads.items():
            fields[name] = str(folder)
        return fields

    def _preloads(self) -> list[str]:
        """Return the recipe's preloads that this SDK knows, since an unknown name would make the import fail."""
        preloads = self.project.recipe.preloads
        return [name for name in preloads if self._sdk_libraries is None or name in self._sdk_libraries]

    @cached_property
    def _sdk_libraries(self) -> tuple[str, ...] | None:
        """Return the short names of the SDK's libraries, or None if it does not list them."""
        table = self.config.toolchain.sdk.site / "rocm_sdk" / rocm_init.SDK_TABLE_NAME
        # In a dry run, the SDK may not be installed yet.
        libraries = rocm_init.parse_sdk_libraries(table.read_bytes()) if table.is_file() else None
        return None if libraries is None else tuple(libraries)

    def _libuv_folder(self) -> str:
        """Return libuv's folder, or an empty text for a build without torch.distributed, which alone needs it."""
        recipe = self.project.recipe
        passed = matching_variables(self.host.environment, recipe.pass_environment)
        variables = {**passed, **recipe.environment, **self.settings.env}
        if "USE_DISTRIBUTED" not in features.wanted_features(recipe.feature, variables):
            return ""
        folder = self.settings.env.get(libuv.VARIABLE)
        if folder is None:
            return libuv.find_libuv(self.host, self.settings.winsysroot).as_posix()
        return folder.replace(os.sep, "/")  # CMake may read a backslash as an escape.

    def _cmake_defines(self) -> dict[str, str]:
        """Return the recipe's `cmake-defines` that apply to this job, with their fields filled."""
        defines = self.project.recipe.cmake_defines
        return self._expand_all({name: text for name, text in defines.items() if self._applies(text)})

    def _expand_all(self, templates: Mapping[str, str]) -> dict[str, str]:
        return {name: expand(template, self._fields) for name, template in templates.items()}

    def _applies(self, template: str) -> bool:
        """Return False if a text uses a field that is empty for this job, such as a folder that the job lacks."""
        return all(value for name, value in self._fields.items() if f"{{{name}}}" in template)

    def _staging(self, file: StagedFile) -> Staging:
        """Fill a staged file's source patterns and its content. --dll overrules both."""
        for name, path in self.settings.dll.items():
            if name.lower() == file.name.lower():
                return Staging(file.model_copy(update={"optional": False}), (glob.escape(str(path)),), None)

        templates = [source for source in file.sources if self._applies(source)]
        escaped_fields = {name: glob.escape(value.rstrip("\\/")) for name, value in self._fields.items()}
        patterns = tuple(expand(template, escaped_fields) for template in templates)
        content = None if file.content is None else expand(file.content, self._fields)
        return Staging(file, patterns, content)
