"""Plans a nightly run: its matrix of jobs, and a pinned settings file for each."""
