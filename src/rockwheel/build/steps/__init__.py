"""One module for each step that a build prints, under that name."""
