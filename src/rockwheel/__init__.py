"""Build PyTorch wheels for ROCm on Windows, and prove them whole."""
