"""Tools around the core library."""
