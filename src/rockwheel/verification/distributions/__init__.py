"""Reads what is checked: a wheel, an installed distribution or a folder of DLLs, and what lies beside it."""
