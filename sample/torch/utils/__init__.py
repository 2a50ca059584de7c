"""Holds the tools around the core library."""
