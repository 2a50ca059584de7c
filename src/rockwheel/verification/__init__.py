"""Checks a wheel or an installed distribution from its files alone, on any operating system.

`request.py` is where a command enters. `run_checks.py` gives a `WheelSet` to each function in `checks/`.
"""
