"""Finds what breaks a clang-cl build of PyTorch, from the source alone."""
