"""The blocking half of each I/O primitive. `aio` has the same names."""
