"""Find the shortest equation that explains a table."""

__version__ = "0.1.0"
