"""The async half of each I/O primitive. `blocking` has the same names."""
