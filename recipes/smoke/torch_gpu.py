"""Runs each operator that has crashed on Windows on a GPU, and compares its result with the CPU's.

The arguments are the wheel's targets. Each case runs in a process of its own, so a crash hides no other.
That process sees one card only: beside a processor's own GPU, even `cuda:1` fails (TheRock#3392).
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

NO_MATCHING_GPU = 77
_CASE_SKIPPED = 78
_TIME_LIMIT = 600

# TheRock's cmake/therock_amdgpu_targets.cmake leaves hipBLASLt out for Vega, RX 5000 and RX 6000.
_TARGETS_WITHOUT_HIPBLASLT = re.compile(r"gfx90[06c]|gfx10[13].")
# These are the lists in PyTorch's ScaledBlas.cpp and int4mm.cu.
_TARGETS_WITH_FP8 = ("gfx942", "gfx950", "gfx1200", "gfx1201", "gfx1250")
_TARGETS_WITH_INT4 = ("gfx90a", "gfx942", "gfx950")

Results = tuple[Any, Any]
"""A case returns the tensor that the device computed, and the tensor that it should have computed."""


class UnsupportedError(Exception):
    """Skips a case that the card, the build or this version of torch is known not to support."""


def target_of(device: str) -> str:
    """Return a device's target without its features, such as `gfx1010` for `gfx1010:xnack-`."""
    return str(torch.cuda.get_device_properties(device).gcnArchName).partition(":")[0]


def small_integers(*shape: int) -> Any:
    """Return random integers that FP8 holds exactly, and whose sums of products bfloat16 holds exactly."""
    return torch.randint(-2, 3, shape).float()


def matmul(device: str) -> Results:
    left, right = small_integers(32, 64), small_integers(64, 48)
    return left.to(device) @ right.to(device), left @ right


def int_mm(device: str) -> Results:
    """Multiply 8-bit integer matrices, which PyTorch does only through hipBLASLt."""
    if _TARGETS_WITHOUT_HIPBLASLT.fullmatch(target_of(device)):
        raise UnsupportedError("ROCm has no hipBLASLt for this card")
    left, right = small_integers(32, 64), small_integers(48, 64)
    return torch._int_mm(left.to(device, torch.int8), right.to(device, torch.int8).t()), left @ right.t()


def grouped_mm(device: str) -> Results:
    if not hasattr(torch, "_grouped_mm"):
        raise UnsupportedError("this version of torch has no _grouped_mm")
    left, right = small_integers(2, 16, 32), small_integers(2, 48, 32)
    actual = torch._grouped_mm(left.to(device, torch.bfloat16), right.to(device, torch.bfloat16).mT)
    return actual, left @ right.mT


def scaled_mm(device: str, public_api: bool = False) -> Results:
    """Multiply FP8 matrices, through `torch._scaled_mm` or through the newer `functional.scaled_mm`."""
    functional = torch.nn.functional
    if target_of(device) not in _TARGETS_WITH_FP8:
        raise UnsupportedError("this card has no FP8")
    if public_api and not hasattr(functional, "scaled_mm"):
        raise UnsupportedError("this version of torch has no functional.scaled_mm")
    fp8 = torch.float8_e4m3fnuz if target_of(device) == "gfx942" else torch.float8_e4m3fn
    left, right = small_integers(32, 64), small_integers(48, 64)
    left_fp8, right_fp8 = left.to(fp8).to(device), right.to(fp8).to(device).t()
    left_scale, right_scale = torch.tensor(0.5, device=device), torch.tensor(4.0, device=device)
    if public_api:
        per_tensor = functional.ScalingType.TensorWise
        actual = functional.scaled_mm(
            left_fp8, right_fp8, left_scale, per_tensor, right_scale, per_tensor, output_dtype=torch.bfloat16
        )
    else:
        actual = torch._scaled_mm(left_fp8, right_fp8, left_scale, right_scale, out_dtype=torch.bfloat16)
    return actual, 2 * left @ right.t()


def ctc_loss(device: str) -> Results:
    """Compute the CTC loss and its gradient through MIOpen."""
    scores = torch.randn(12, 2, 5)
    # PyTorch chooses MIOpen only for 32-bit labels that are joined in one row on the CPU.
    labels = torch.tensor([1, 2, 3, 4, 1], dtype=torch.int32)
    input_lengths = torch.tensor([12, 12], dtype=torch.int32)
    label_lengths = torch.tensor([3, 2], dtype=torch.int32)

    def loss_and_gradient(inputs: Any) -> Any:
        log_probs = inputs.requires_grad_().log_softmax(2)
        loss = torch.nn.functional.ctc_loss(log_probs, labels, input_lengths, label_lengths)
        loss.backward()
        return torch.cat([loss.reshape(1), inputs.grad.flatten()])

    return loss_and_gradient(scores.clone().to(device)), loss_and_gradient(scores.double())


def int4_mm(device: str) -> Results:
    """Multiply by weights that are quantised to four bits and packed two to a byte."""
    if target_of(device) not in _TARGETS_WITH_INT4:
        raise UnsupportedError("PyTorch has int4 kernels only for CDNA 2 to 4")
    inputs, weights = small_integers(16, 128), torch.randint(6, 11, (64, 128), dtype=torch.int32)
    pairs = (weights[:, ::2] << 4 | weights[:, 1::2]).to(device, torch.uint8)
    scale, zero, group_size = 0.5, 1.0, 32
    scales_and_zeros = torch.tensor([scale, zero]).repeat(128 // group_size, 64, 1).to(device, torch.bfloat16)
    packed = torch._convert_weight_to_int4pack(pairs, 2)
    actual = torch._weight_int4pack_mm(
        inputs.to(device, torch.bfloat16), packed, group_size, scales_and_zeros
    )
    return actual, inputs @ ((weights - 8) * scale + zero).t()


def attention(device: str, backend: str = "MATH") -> Results:
    """Compute attention with one backend alone, so that PyTorch cannot fall back to another."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    query, key, value = (torch.randn(1, 2, 32, 64).half() for _ in range(3))
    with sdpa_kernel(getattr(SDPBackend, backend)):
        actual = torch.nn.functional.scaled_dot_product_attention(
            query.to(device), key.to(device), value.to(device)
        )
    return actual, (query.float() @ key.float().mT / 8).softmax(-1) @ value.float()


def aotriton_attention(device: str, backend: str, build_option: str) -> Results:
    """Compute attention with one of aotriton's kernels, which must work if the wheel has the card's images."""
    if build_option in os.environ.get("ROCKWHEEL_FEATURES_OFF", "").split(","):
        raise UnsupportedError(f"the build had {build_option} off")
    if not has_aotriton_images(target_of(device)):
        raise UnsupportedError("the wheel has no aotriton images for this card")
    return attention(device, backend)


def has_aotriton_images(target: str) -> bool:
    """Return whether the wheel has a folder of images for the target, such as `amd-gfx120x` for gfx1201."""
    folders = (Path(torch.__file__).parent / "lib/aotriton.images").glob("amd-gfx*")
    numbers = [folder.name.removeprefix("amd-gfx") for folder in folders]
    return any(re.fullmatch("gfx" + number.replace("x", "."), target) for number in numbers)


_DOUBLING_KERNEL = """
__global__ void twice_kernel(float* values) { values[threadIdx.x] *= 2; }
torch::Tensor twice(torch::Tensor input) {
  auto output = input.clone();
  twice_kernel<<<1, output.numel()>>>(output.data_ptr<float>());
  return output;
}
"""


def load_inline(device: str) -> Results:
    """Compile a HIP extension and run its kernel. rockwheel offers the compiler's variables as JSON."""
    compiler_variables = os.environ.get("ROCKWHEEL_COMPILER_ENVIRONMENT")
    if not compiler_variables or not importlib.util.find_spec("setuptools"):
        raise UnsupportedError(
            "it needs Visual Studio, the SDK from `rockwheel install-rocm`, and setuptools"
        )
    os.environ.update(json.loads(compiler_variables), PYTORCH_ROCM_ARCH=target_of(device))
    from torch.utils import cpp_extension

    header, values = "torch::Tensor twice(torch::Tensor input);", small_integers(64)
    module = cpp_extension.load_inline(
        "twice", header, _DOUBLING_KERNEL, functions=["twice"], build_directory=tempfile.mkdtemp(dir=".")
    )
    return module.twice(values.to(device)), 2 * values


CASES: dict[str, Callable[[str], Results]] = {
    "matmul": matmul,
    "_int_mm": int_mm,
    "_grouped_mm": grouped_mm,
    "_scaled_mm": scaled_mm,
    "scaled_mm": partial(scaled_mm, public_api=True),
    "ctc_loss": ctc_loss,
    "int4_mm": int4_mm,
    "attention": attention,
    "flash_attention": partial(
        aotriton_attention, backend="FLASH_ATTENTION", build_option="USE_FLASH_ATTENTION"
    ),
    "efficient_attention": partial(
        aotriton_attention, backend="EFFICIENT_ATTENTION", build_option="USE_MEM_EFF_ATTENTION"
    ),
    "load_inline": load_inline,
}


def run_case(case: Callable[[str], Results], device: str) -> int:
    """Run one case in this process, and return the process's exit code. A wrong result raises."""
    torch.manual_seed(0)
    try:
        actual, expected = case(device)
    except UnsupportedError as reason:
        print(reason)
        return _CASE_SKIPPED
    torch.testing.assert_close(actual.cpu().double(), expected.double(), rtol=1e-2, atol=5e-3)
    return 0


def visible_cards() -> list[str]:
    """Return the cards that the user has left visible, by the numbers that HIP_VISIBLE_DEVICES takes."""
    count = torch.cuda.device_count() if torch.version.hip else 0
    # HIP reads the second variable only if the first is not set.
    users_choice = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
    if users_choice:
        # HIP ignores the list from its first invalid entry on.
        return users_choice.replace(",", " ").split()[:count]
    return [str(index) for index in range(count)]


def run_on_card(card: str, *arguments: str) -> tuple[int, str]:
    """Run this script in a process that sees only one card, and return its exit code and its output."""
    environment = {
        **os.environ,
        "HIP_VISIBLE_DEVICES": card,
        # Without this, PyTorch refuses aotriton's kernels on the cards that aotriton calls experimental.
        "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL": "1",
    }
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    command = [sys.executable, "-I", "-X", "faulthandler", "-X", "utf8", sys.argv[0], *arguments]
    try:
        result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, timeout=_TIME_LIMIT)
    except subprocess.TimeoutExpired:
        return 1, f"There was no answer within {_TIME_LIMIT} s."
    return result.returncode, result.stdout.decode(errors="replace").strip()


def run_cases(names: Iterable[str], card: str, card_title: str) -> list[str]:
    """Run every case on one card, and return those that failed. rockwheel reports each `skipped:` line."""
    failures = []
    for name in names:
        title = f"{name} on {card_title}"
        exit_code, output = run_on_card(card, "--case", name, "cuda:0")
        if exit_code == _CASE_SKIPPED:
            print(f"skipped: {title}: {output.splitlines()[-1]}")
        elif exit_code:
            print(f"failed: {title}\n{output}")
            failures.append(f"{title} (exit code {exit_code:#x})")
        else:
            print(f"passed: {title}")
    return failures


def run_on_matching_cards(names: Collection[str], wheel_targets: set[str]) -> int | str:
    """Run the cases on each visible card that the wheel is for. Return an exit code or a failure's message."""
    matching_cards, silent_cards = {}, []
    for card in visible_cards():
        exit_code, output = run_on_card(card, "--target", "cuda:0")
        target, _, model = output.rpartition("\n")[2].partition(" ")
        if exit_code:
            silent_cards.append(card)
        elif target in wheel_targets or not wheel_targets:
            matching_cards[card] = target
            print(f"card: {card} {target} {model}", flush=True)  # rockwheel records this beside the wheel.
    if silent_cards and not matching_cards:
        return f"torch fails when it asks for the target of GPU {', '.join(silent_cards)}."
    if not matching_cards:
        return NO_MATCHING_GPU

    for card in silent_cards:
        print(f"skipped: GPU {card}: torch fails when it asks for its target")
    failures = []
    for card, target in matching_cards.items():
        failures += run_cases(names, card, f"{target} (GPU {card})" if len(matching_cards) > 1 else target)
    return f"These failed: {', '.join(failures)}." if failures else 0


def main(arguments: list[str], cases: Mapping[str, Callable[[str], Results]]) -> int | str:
    """Run the cases of this script, or of a companion's that calls this."""
    match arguments:
        case ["--case", name, device]:
            return run_case(cases[name], device)
        case ["--target", device]:
            print(target_of(device), torch.cuda.get_device_properties(device).name)
            return 0
        case _:
            return run_on_matching_cards(cases, {target.partition(":")[0] for target in arguments})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], CASES))
