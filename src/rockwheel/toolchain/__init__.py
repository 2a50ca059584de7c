"""Finds the compiler, the SDK and the target Python, on Windows or on a cross host."""
