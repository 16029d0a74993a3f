"""One module for each format that an equation can be taken to."""
