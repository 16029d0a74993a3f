"""The objects that users hold. They only pass questions on to the layers below."""
