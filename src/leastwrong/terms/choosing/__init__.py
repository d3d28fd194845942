"""Choosing the features of a table where the user named none."""
