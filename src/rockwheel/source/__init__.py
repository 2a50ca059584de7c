"""Clones, copies and patches any source tree."""
