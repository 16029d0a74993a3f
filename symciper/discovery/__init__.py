"""Running all the searches of a table, and turning the winner into a result."""
