"""Wheel to wheel, and out: the output folder and the index."""
