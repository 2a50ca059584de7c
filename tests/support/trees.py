"""Provides small trees with the shapes that the patches look for."""

from pathlib import Path

from rockwheel.data import bundled
from rockwheel.source.patches.engine import PatchOutcome
from rockwheel.source.patches.pattern_patch import load_patches

NAMES = sorted(path.stem for path in bundled("patches").glob("*.toml"))
PATCHES = load_patches(NAMES)

BLAS = "aten/src/ATen/native/cuda/Blas.cpp"
GROUPED = "aten/src/ATen/native/cuda/GroupedBlas.cpp"
SCALED = "aten/src/ATen/native/cuda/ScaledBlas.cpp"
CTC = "aten/src/ATen/native/miopen/LossCTC_miopen.cpp"
INT4 = "aten/src/ATen/native/cuda/int4mm.cu"
POST_BUILD = "cmake/PostBuildSteps.cmake"
AOTRITON = "cmake/External/aotriton.cmake"
EXTENSION = "torch/utils/cpp_extension.py"


def kernel(name: str, include: str = "#include <ATen/ops/zeros.h>") -> str:
    """Return a C++ file that defines the kernel `name`, with `include` as its only per-operator header."""
    return (
        "#ifndef AT_PER_OPERATOR_HEADERS\n#include <ATen/NativeFunctions.h>\n"
        f"#else\n{include}\n#endif\n\nTensor\n{name}(const Tensor& a,\n    int b) {{\n  return a;\n}}\n"
    )


UNFIXED = {
    "pyproject.toml": '[build-system]\nbuild-backend = "scikit_build_core.build"\n',
    BLAS: kernel("_int_mm_cuda"),
    GROUPED: kernel("_grouped_mm_cuda"),
    SCALED: kernel("_scaled_mm_cuda_v2"),
    CTC: kernel("_use_miopen_ctc_loss"),
    INT4: "__device__ void copy() {\n  std::memcpy(a, b, 4);\n  turn();\n  std::memcpy(a, b, 4);\n}\n",
    POST_BUILD: "if(WIN32 AND BUILD_PYTHON)\n  message(windows)\nendif()\n",
    AOTRITON: "if(NOT SEEN)\n  set(AOTRITON_FOUND TRUE)\nendif()\n",
    EXTENSION: (bundled("sample") / EXTENSION).read_text(encoding="utf-8"),
}


def write(tree: Path, files: dict[str, str | bytes]) -> Path:
    """Write the files into the tree without converting line ends, and return the tree."""
    for file, content in files.items():
        (tree / file).parent.mkdir(parents=True, exist_ok=True)
        (tree / file).write_bytes(content.encode() if isinstance(content, str) else content)
    return tree


def edit(path: Path, old: bytes, new: bytes) -> None:
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new))


def contents(tree: Path) -> dict[str, bytes]:
    files = (path for path in tree.rglob("*") if path.is_file())
    return {path.relative_to(tree).as_posix(): path.read_bytes() for path in files}


def stamped(tree: Path) -> dict[str, tuple[bytes, int]]:
    """Return each file's content with its modification time."""
    return {file: (content, (tree / file).stat().st_mtime_ns) for file, content in contents(tree).items()}


def statuses(outcome: PatchOutcome) -> dict[str, str]:
    return {result.name: result.status for result in outcome.results}
