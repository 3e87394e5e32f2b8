"""Ours beside each peer. Run it with `tox -e bench`."""
