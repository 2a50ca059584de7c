"""Holds one module for each step that a build prints, under that step's name."""
