"""Publishes verified wheels, makes new wheels from them by splitting and promoting, and writes the index."""
