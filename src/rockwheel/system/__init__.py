"""Processes, locks, files, downloads and git."""
