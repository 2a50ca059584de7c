"""For difference.py, until it has moved."""

from rockwheel.verification.wheel_set import WheelSet

Evidence = WheelSet
