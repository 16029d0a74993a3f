"""Checking users' tables, and turning them into blocks of floating-point rows. Start at `table.py`."""
