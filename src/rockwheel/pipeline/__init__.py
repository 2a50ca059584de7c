"""From settings to a plan, and the order of work."""
