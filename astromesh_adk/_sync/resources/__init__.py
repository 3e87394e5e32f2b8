# Generated from astromesh_adk/_async/resources/__init__.py by scripts/make_sync.py. Do not edit.
"""The namespaces of a node client."""
