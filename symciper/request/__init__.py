"""The user's table and options, which are checked and parsed once, before any search."""
