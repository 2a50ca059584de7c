"""Finds the first commit that fails as a later one does. `search.py` is the place to start."""
