"""Deals with the operating system: processes, locks, files, downloads, git and pip."""
