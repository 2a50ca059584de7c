"""Holds the checks, in one module for each subject.

A check is a function whose name starts with `check_`. It takes a `WheelSet`, and yields a `Finding` for each
fault, or a `Skipped` if it cannot apply. It needs no registration. A new finding code goes into `FindingCode` in
`core/findings.py`, and into a table of docs/findings.md.
"""
