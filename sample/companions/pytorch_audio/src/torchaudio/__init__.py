"""Stands in for torchaudio. Loading its DLL registers its operator with torch."""

import ctypes
from pathlib import Path

import torch  # noqa: F401

ctypes.CDLL(str(Path(__file__).with_name("libtorchaudio.pyd")))
