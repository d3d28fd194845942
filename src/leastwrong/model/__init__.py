"""The frozen result of a fit, prediction from it, and its file format."""
