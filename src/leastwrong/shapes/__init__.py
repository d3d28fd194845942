"""What a shaped model is: curves, levels and pairs, each a small table that a row looks up."""
