"""Reads source code and diffs without running them."""
