"""Holds a module for each command, with the functions `add_arguments`, `run` and `show`."""
