"""Reads what CMake, ninja and scikit-build-core record about a build."""
