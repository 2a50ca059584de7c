"""Runs kernels on a GPU that the wheel was built for. The arguments are the wheel's targets."""

import sys

import torch

NO_MATCHING_GPU = 77

targets = {target.partition(":")[0] for target in sys.argv[1:]}
matching = [
    index
    for index in range(torch.cuda.device_count())
    if torch.cuda.get_device_properties(index).gcnArchName.partition(":")[0] in targets
]
if not matching:
    raise SystemExit(NO_MATCHING_GPU)

device = f"cuda:{matching[0]}"
ones = torch.ones(32, 32, device=device)
if (ones @ ones).sum().item() != 32**3:
    raise SystemExit("a matrix product on the GPU is wrong")
log_probs = torch.full((2, 1, 2), 0.5, device=device).log()
loss = torch.nn.functional.ctc_loss(
    log_probs, torch.tensor([1], dtype=torch.int32), [2], [1], reduction="sum"
)
if abs(loss.exp().item() - 4 / 3) > 1e-3:
    raise SystemExit("ctc_loss on the GPU is wrong")
