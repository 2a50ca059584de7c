"""Bytes to values. No policy."""
