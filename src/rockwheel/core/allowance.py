"""Forwards to the module that now reads allowances."""

from rockwheel.core.required_checks import parse_allowance

__all__ = ["parse_allowance"]
