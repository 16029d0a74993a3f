"""Least squares over blocks of rows. Nothing here knows of scores or of the search."""
