"""Reads the settings and the recipes, and chooses the projects that a run builds."""
