"""The model file: its schema, and the way from older formats to that."""
