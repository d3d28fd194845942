"""Find the shape that predicts best, and test it on rows that the search never saw."""
