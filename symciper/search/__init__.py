"""The beam search, and the agenda that runs it in each form that is worth it."""
