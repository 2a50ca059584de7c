import torch


def lfilter(waveform: torch.Tensor, a_coeffs: torch.Tensor, b_coeffs: torch.Tensor) -> torch.Tensor:
    return torch.call("torchaudio::lfilter", waveform, a_coeffs, b_coeffs).flatten()
