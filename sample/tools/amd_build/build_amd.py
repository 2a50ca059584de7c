"""Hipify: writes a HIP copy of each CUDA source beside its folder, and rewrites some other sources in place."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NATIVE = "aten/src/ATen/native"
COPIED = ("c10/cuda", f"{NATIVE}/cuda", f"{NATIVE}/sparse/cuda", f"{NATIVE}/transformers/cuda")
IN_PLACE = ("torch/csrc", "torch/headeronly")
WORDS = {
    b"<cuda_runtime.h>": b"<hip/hip_runtime.h>",
    b"c10/cuda/CUDA": b"c10/hip/HIP",
    b"native/cuda/": b"native/hip/",
    b"cudaGetDeviceCount": b"hipGetDeviceCount",
    b"cudaSuccess": b"hipSuccess",
    b"<cublas_v2.h>": b"<hipblas/hipblas.h>",
    b"cublas": b"hipblas",
    b"USE_CUDA": b"USE_ROCM",
}

for folder in (*COPIED, *IN_PLACE):
    for source in sorted((ROOT / folder).glob("*")):
        if source.suffix not in (".cpp", ".cu", ".h"):
            continue
        text = source.read_bytes()
        for cuda, hip in WORDS.items():
            text = text.replace(cuda, hip)
        name = source.name.replace("CUDA", "HIP").replace(".cu", ".hip")
        output = source if folder in IN_PLACE else source.parent.parent / "hip" / name
        stale = not output.is_file() or output.read_bytes() != text
        if stale:
            output.parent.mkdir(exist_ok=True)
            output.write_bytes(text)
        print(f"{source} -> {output} [{'ok' if stale else 'skipped, already hipified'}]")
