"""From new rows to predictions, with their ranges and notes."""
