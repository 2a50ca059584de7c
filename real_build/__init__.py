"""Assembles what a build of real PyTorch needs on Linux, from packages alone. See docs/real-build.md."""
