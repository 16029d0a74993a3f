"""What the user asked for, checked and parsed once, before any search."""
