"""For difference.py, until it has moved."""

from rockwheel.verification.scan import Binary, Member

__all__ = ["Binary", "Member"]
