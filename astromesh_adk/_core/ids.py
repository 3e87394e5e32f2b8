"""Random ids, for sessions, calls and streams."""

import os


def new_id() -> str:
    return os.urandom(16).hex()
