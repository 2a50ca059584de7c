"""Source trees: checkout and patches."""
