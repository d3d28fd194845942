"""Which columns, terms, levels and blanks make the model, and how a batch becomes numbers."""
