"""Hipify: writes a HIP copy of each CUDA source beside its folder."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("c10/cuda", "aten/src/ATen/native/cuda", "aten/src/ATen/native/transformers/cuda")
WORDS = {
    b"<cuda_runtime.h>": b"<hip/hip_runtime.h>",
    b"c10/cuda/CUDA": b"c10/hip/HIP",
    b"native/cuda/": b"native/hip/",
    b"cudaGetDeviceCount": b"hipGetDeviceCount",
    b"cudaSuccess": b"hipSuccess",
    b"<cublas_v2.h>": b"<hipblas/hipblas.h>",
    b"cublas": b"hipblas",
}

for folder in FOLDERS:
    for source in sorted((ROOT / folder).iterdir()):
        if source.suffix not in (".cpp", ".cu", ".h"):
            continue
        text = source.read_bytes()
        for cuda, hip in WORDS.items():
            text = text.replace(cuda, hip)
        copy = source.parent.parent / "hip" / source.name.replace("CUDA", "HIP").replace(".cu", ".hip")
        if not copy.is_file() or copy.read_bytes() != text:
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(text)
            print(f"{source.relative_to(ROOT)} -> {copy.relative_to(ROOT)}")
