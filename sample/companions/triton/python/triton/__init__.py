"""Stands in for triton."""
