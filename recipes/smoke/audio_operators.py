"""Calls an operator of torchaudio's extension and checks its answer."""

import torch
from torchaudio.functional import lfilter

# This filter adds half of each output sample to the next, so an impulse halves at every step.
impulse = torch.tensor([0.5, 0.0, 0.0, 0.0])
response = lfilter(impulse, torch.tensor([1.0, -0.5]), torch.tensor([1.0, 0.0])).tolist()
expected = [0.5, 0.25, 0.125, 0.0625]
if [round(sample, 5) for sample in response] != expected:
    raise SystemExit(f"lfilter gave {response}, not {expected}.")
