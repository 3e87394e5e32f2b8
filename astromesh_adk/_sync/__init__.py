# Generated from astromesh_adk/_async/__init__.py by scripts/make_sync.py. Do not edit.
"""Everything that waits. `_async` is the source, and `_sync` its generated mirror."""
