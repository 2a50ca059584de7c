"""Sets up builds of the bundled sample, a small tree with PyTorch's shape that needs no SDK."""
