"""Saving and loading models as JSON, in the format that docs/saved-format.md describes.

`models` writes and reads a whole file. `columns`, `terms`, `statistics` and `noise` each encode and decode one part of
it. Every key is written out in those modules, so that renaming a field of a class does not change the format.
"""
