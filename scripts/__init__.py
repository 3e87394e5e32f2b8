"""Maintainers' commands. Run each from the repository's root: `python -m scripts.NAME`."""
