"""Turns the settings, the recipes and the host into a plan with one job for each wheel."""
