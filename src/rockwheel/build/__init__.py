"""Plans the jobs of a build, and runs each one's steps."""
