"""Holds the values, errors and rules that every other package uses. It runs no program and writes no file."""
