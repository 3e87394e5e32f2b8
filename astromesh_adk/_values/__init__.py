"""Values that both modes share. Nothing here does I/O or imports a network library."""
