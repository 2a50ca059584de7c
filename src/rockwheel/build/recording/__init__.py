"""Writes the build record of a job, and compares it with the record that `rebuild` must meet."""
