"""Dimensional consistency."""
