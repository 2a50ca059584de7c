"""Runs a project's build backend and its compilers, and explains their failures."""
