"""Manages what a build keeps between runs, and decides what of it is still valid."""
