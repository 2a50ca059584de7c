"""Calls each operator that has crashed on Windows, on a GPU, and compares it with a result from the CPU.

The arguments are the wheel's targets. Each case runs in a process of its own, so a crash hides no other.
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

NO_MATCHING_GPU = 77
_CASE_SKIPPED = 78
_SECONDS = 600
# PyTorch's words for a card that lacks the hardware. "Not available for build" is a fault, and fails.
_UNSUPPORTED_CARD = re.compile(r"is only supported on (AMD gpu arch|CUDA devices with compute capability)")

Results = tuple[Any, Any]
"""What the device gave, and what it should have."""


class UnsupportedError(Exception):
    pass


def small_integers(*shape: int) -> Any:
    """Exact in every type down to FP8, and so are the sums of their products in bfloat16."""
    return torch.randint(-2, 3, shape).float()


def matmul(device: str) -> Results:
    left, right = small_integers(32, 64), small_integers(64, 48)
    return left.to(device) @ right.to(device), left @ right


def int_mm(device: str) -> Results:
    left, right = small_integers(32, 64), small_integers(48, 64)
    return torch._int_mm(left.to(device, torch.int8), right.to(device, torch.int8).t()), left @ right.t()


def grouped_mm(device: str) -> Results:
    if not hasattr(torch, "_grouped_mm"):
        raise UnsupportedError("this version of torch has no _grouped_mm")
    left, right = small_integers(2, 16, 32), small_integers(2, 48, 32)
    got = torch._grouped_mm(left.to(device, torch.bfloat16), right.to(device, torch.bfloat16).mT)
    return got, left @ right.mT


def scaled_mm(device: str, second_version: bool = False) -> Results:
    functional = torch.nn.functional
    if second_version and not hasattr(functional, "scaled_mm"):
        raise UnsupportedError("this version of torch has no functional.scaled_mm")
    fp8 = torch.float8_e4m3fnuz if target_of(device) == "gfx942" else torch.float8_e4m3fn
    left, right = small_integers(32, 64), small_integers(48, 64)
    a, b = left.to(fp8).to(device), right.to(fp8).to(device).t()
    half, four = torch.tensor(0.5, device=device), torch.tensor(4.0, device=device)
    if second_version:
        whole = functional.ScalingType.TensorWise
        got = functional.scaled_mm(a, b, half, whole, four, whole, output_dtype=torch.bfloat16)
    else:
        got = torch._scaled_mm(a, b, half, four, out_dtype=torch.bfloat16)
    return got, 2 * left @ right.t()


def ctc_loss(device: str) -> Results:
    scores = torch.randn(12, 2, 5)
    # MIOpen is chosen only for 32-bit labels, joined in one row on the CPU.
    labels, steps, lengths = (
        torch.tensor(it, dtype=torch.int32) for it in ([1, 2, 3, 4, 1], [12, 12], [3, 2])
    )

    def loss_and_gradient(inputs: Any) -> Any:
        log_probs = inputs.requires_grad_().log_softmax(2)
        loss = torch.nn.functional.ctc_loss(log_probs, labels, steps, lengths)
        loss.backward()
        return torch.cat([loss.reshape(1), inputs.grad.flatten()])

    return loss_and_gradient(scores.clone().to(device)), loss_and_gradient(scores.double())


def int4_mm(device: str) -> Results:
    inputs, weights = small_integers(16, 128), torch.randint(6, 11, (64, 128), dtype=torch.int32)
    pairs = (weights[:, ::2] << 4 | weights[:, 1::2]).to(device, torch.uint8)
    scale, zero, group = 0.5, 1.0, 32
    scales_and_zeros = torch.tensor([scale, zero]).repeat(128 // group, 64, 1).to(device, torch.bfloat16)
    packed = torch._convert_weight_to_int4pack(pairs, 2)
    got = torch._weight_int4pack_mm(inputs.to(device, torch.bfloat16), packed, group, scales_and_zeros)
    return got, inputs @ ((weights - 8) * scale + zero).t()


def attention(device: str, kernel: str) -> Results:
    from torch.nn.attention import SDPBackend, sdpa_kernel

    query, key, value = (torch.randn(1, 2, 32, 64).half() for _ in range(3))
    inputs = [each.to(device) for each in (query, key, value)]
    with sdpa_kernel(getattr(SDPBackend, kernel)):
        try:
            got = torch.nn.functional.scaled_dot_product_attention(*inputs)
        except RuntimeError as error:
            if kernel == "MATH" or not re.search("No (available kernel|viable backend)", str(error)):
                raise
            raise UnsupportedError("this build has no such kernel for this card") from error
    return got, (query.float() @ key.float().mT / 8).softmax(-1) @ value.float()


_KERNEL = """
__global__ void twice_kernel(float* values) { values[threadIdx.x] *= 2; }
torch::Tensor twice(torch::Tensor input) {
  auto output = input.clone();
  twice_kernel<<<1, output.numel()>>>(output.data_ptr<float>());
  return output;
}
"""


def load_inline(device: str) -> Results:
    compiler = os.environ.get("ROCKWHEEL_COMPILER_ENVIRONMENT")
    if not compiler or not importlib.util.find_spec("setuptools"):
        raise UnsupportedError(
            "it needs Visual Studio, the SDK from `rockwheel install-rocm`, and setuptools"
        )
    os.environ.update(json.loads(compiler), PYTORCH_ROCM_ARCH=target_of(device))
    from torch.utils import cpp_extension

    torch.cuda.set_device(device)
    header, values = "torch::Tensor twice(torch::Tensor input);", small_integers(64)
    module = cpp_extension.load_inline(
        "twice", header, _KERNEL, functions=["twice"], build_directory=tempfile.mkdtemp(dir=".")
    )
    return module.twice(values.to(device)), 2 * values


CASES: dict[str, Callable[[str], Results]] = {
    "matmul": matmul,
    "_int_mm": int_mm,
    "_grouped_mm": grouped_mm,
    "_scaled_mm": scaled_mm,
    "scaled_mm": partial(scaled_mm, second_version=True),
    "ctc_loss": ctc_loss,
    "int4_mm": int4_mm,
    "attention": partial(attention, kernel="MATH"),
    "flash_attention": partial(attention, kernel="FLASH_ATTENTION"),
    "efficient_attention": partial(attention, kernel="EFFICIENT_ATTENTION"),
    "load_inline": load_inline,
}


def target_of(device: str) -> str:
    if device == "cpu":
        return device
    return str(torch.cuda.get_device_properties(device).gcnArchName).partition(":")[0]


def run_case(name: str, device: str) -> int:
    torch.manual_seed(0)
    try:
        got, right = CASES[name](device)
    except (UnsupportedError, RuntimeError, ValueError) as error:
        if not (isinstance(error, UnsupportedError) or _UNSUPPORTED_CARD.search(str(error))):
            raise
        print(str(error).splitlines()[0])
        return _CASE_SKIPPED
    torch.testing.assert_close(got.cpu().double(), right.double(), rtol=1e-2, atol=5e-3)
    return 0


def run_cases(device: str) -> list[str]:
    """The cases that failed. rockwheel reports each `skipped:` line."""
    failed = []
    for name in CASES:
        title = f"{name} on {target_of(device)}"
        command = [sys.executable, "-I", "-X", "faulthandler", "-X", "utf8", __file__, "--case", name, device]
        try:
            done = subprocess.run(command, stdout=subprocess.PIPE, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            failed.append(f"{title} (no answer within {_SECONDS} s)")
            continue
        said = done.stdout.decode(errors="replace").strip()
        if done.returncode == _CASE_SKIPPED:
            print(f"skipped: {title}: {said.splitlines()[-1]}")
        elif done.returncode:
            print(said)
            failed.append(f"{title} (exit code {done.returncode:#x})")
        else:
            print(f"passed: {title}")
    return failed


def main(arguments: list[str]) -> int | str:
    if arguments[:1] == ["--case"]:
        return run_case(*arguments[1:])
    targets = {target.partition(":")[0] for target in arguments}
    count = torch.cuda.device_count() if torch.version.hip else 0
    cards = {target_of(f"cuda:{index}"): f"cuda:{index}" for index in range(count)}
    devices = [device for target, device in cards.items() if target in targets or not targets]
    if not devices:
        return NO_MATCHING_GPU
    failed = [title for device in devices for title in run_cases(device)]
    return f"These failed: {', '.join(failed)}." if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
