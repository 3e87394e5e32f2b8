"""What goes over the wire and what it means, with no I/O: written once for both modes."""
