"""All that knows PyTorch by name."""
