"""The output folder: wheels, their reports and the index."""
