"""Changes a source tree, all or nothing, and can take the changes back."""
