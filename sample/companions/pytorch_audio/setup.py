"""Builds a stub for torchaudio, whose one DLL is compiled against the torch that is installed."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

TORCH = Path(find_spec("torch").origin).parent


class BuildWithCMake(build_ext):
    def get_ext_filename(self, name: str) -> str:
        return name.replace(".", "/") + ".pyd"

    def build_extension(self, extension: Extension) -> None:
        folder = Path(self.get_ext_fullpath(extension.name)).absolute().parent
        settings = [
            f"-DTORCH={TORCH.as_posix()}",
            f"-DCMAKE_INSTALL_PREFIX={folder}",
            "-DCMAKE_BUILD_TYPE=Release",
        ]
        subprocess.run(["cmake", "-B", self.build_temp, *settings], check=True)
        subprocess.run(["cmake", "--build", self.build_temp, "--target", "install"], check=True)


setup(
    name="torchaudio",
    version=os.environ["BUILD_VERSION"],
    package_dir={"": "src"},
    packages=["torchaudio"],
    install_requires=[],  # as in torchaudio 2.11
    ext_modules=[Extension("torchaudio.libtorchaudio", [])],
    cmdclass={"build_ext": BuildWithCMake},
)
