# Generated from openapi/ by scripts/generate.py. Do not edit.
"""The API of an Astromesh 0.74.1 node, with no I/O.

Each module under `api` has a `build(...)` that returns an `Operation`.
"""
