"""Adding rows to a model without the old ones."""
