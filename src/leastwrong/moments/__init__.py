"""Rows of numbers in, their sums and cross-products out. Knows nothing of tables or display."""
