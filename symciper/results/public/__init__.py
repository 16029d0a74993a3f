"""`Model`, `Result` and `Summary`, the objects that users hold. Their methods delegate to the other modules."""
