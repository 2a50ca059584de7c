"""The bundled sample: its copies, its settings and its stub SDK."""
