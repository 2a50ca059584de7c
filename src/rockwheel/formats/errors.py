"""Defines the error that every reader of a file format raises."""


class FormatError(ValueError):
    """The bytes do not follow their format.

    The text is a clause such as "it has no PE signature". The caller puts it into a sentence that names the file.
    """
