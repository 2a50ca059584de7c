"""Builds a stub for torchvision, whose one DLL is compiled against the torch that is installed."""

import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

TORCH = Path(find_spec("torch").origin).parent
ROCM = Path(os.environ["ROCM_HOME"])


class BuildHip(build_ext):
    def get_ext_filename(self, name: str) -> str:
        return name.replace(".", "/") + ".pyd"

    def build_extension(self, extension: Extension) -> None:
        dll, compiled = (
            Path(self.get_ext_fullpath(extension.name)),
            Path(self.build_temp, "nms.obj").absolute(),
        )
        compiled.parent.mkdir(parents=True, exist_ok=True)
        hip = [f"--offload-arch={target}" for target in os.environ["PYTORCH_ROCM_ARCH"].split(";")]
        flags = ["-O2", "-fms-runtime-lib=dll", "-std=c++17", "-nogpulib", "-nogpuinc", "-cuid=nms", *hip]
        flags += [f"-I{TORCH / 'include'}", f"-I{ROCM / 'include'}", "-o", compiled]
        # clang-cl will not do: given several targets and /Fo, it puts the last one's code under every label.
        compiler = Path(os.environ["HIP_CLANG_PATH"], "clang++.exe")
        subprocess.run([compiler, *flags, "-x", "hip", "-c", extension.sources[0]], check=True)
        libraries = [f"/libpath:{TORCH / 'lib'}", f"/libpath:{ROCM / 'lib'}", "torch_cpu.lib", "amdhip64.lib"]
        linker = Path(os.environ["CXX"]).with_name("lld-link")
        subprocess.run([linker, "/dll", "/noimplib", f"/out:{dll}", compiled, *libraries], check=True)


setup(
    name="torchvision",
    version=os.environ["BUILD_VERSION"],
    packages=["torchvision"],
    install_requires=[f"torch=={os.environ['PYTORCH_VERSION']}"],
    ext_modules=[Extension("torchvision._C", ["torchvision/csrc/nms.hip"])],
    cmdclass={"build_ext": BuildHip},
    include_package_data=False,
)
