"""Stands in for torchaudio, with one operator."""

import ctypes
from pathlib import Path

import torch

ctypes.CDLL(str(Path(__file__).with_name("libtorchaudio.pyd")))


def gain(waveform: torch.Tensor, factor: float) -> torch.Tensor:
    return torch.call("torchaudio::gain", waveform, torch.tensor([factor]))
