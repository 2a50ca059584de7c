"""Runs a project's own test suite against its installed wheel, for `rockwheel test --suite`."""
