"""The fitted equation, its statistics and the result of a search."""
