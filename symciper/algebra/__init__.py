"""Terms, structures and the lattice. Nothing here knows of data."""
