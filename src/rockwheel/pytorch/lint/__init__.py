"""Finds kernels that are defined without their generated header, from the source alone."""
