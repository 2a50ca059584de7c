"""Writes the page beside `simple/`, from which people take their install commands."""
