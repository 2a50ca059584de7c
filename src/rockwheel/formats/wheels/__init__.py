"""Reads and writes wheels: their names, their metadata and their ZIP archives."""
