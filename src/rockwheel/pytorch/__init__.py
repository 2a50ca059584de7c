"""Holds what is particular to PyTorch: its checkout, hipify, aotriton, features and the lint."""
