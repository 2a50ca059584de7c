"""Builds a wheel again from its build record, for `rockwheel rebuild`."""
