"""The work of one job, a step to a file."""
