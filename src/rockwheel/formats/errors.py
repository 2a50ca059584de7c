"""The one way in which a reader fails."""


class FormatError(ValueError):
    """The bytes do not follow their format. The text is a clause that says how."""
