"""The ways to show an equation, or to take it elsewhere."""
