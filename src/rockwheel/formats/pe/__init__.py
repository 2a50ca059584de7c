"""Reads and edits Windows executables and DLLs, which are in the PE format."""
