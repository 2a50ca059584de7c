"""A stub for triton."""
