"""Cross-products or a gradient in, a `Solution` out. No tables, files or display."""
