"""A Windows build machine under Wine, for running rockwheel's native path."""
