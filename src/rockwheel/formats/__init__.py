"""Turns the bytes of each file format into values, and back. The callers decide what is acceptable."""
