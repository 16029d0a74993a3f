"""The beam search, and the choice among the forms that it runs in."""
