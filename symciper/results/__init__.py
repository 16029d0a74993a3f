"""What a fit found, in the user's units."""
