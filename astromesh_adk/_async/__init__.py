"""Everything that waits. `_async` is the source, and `_sync` its generated mirror."""
