"""Reads the GPU code of a wheel, whether it is inside the binaries or split into device wheels."""
