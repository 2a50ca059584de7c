"""What a project needs, as validated TOML."""
