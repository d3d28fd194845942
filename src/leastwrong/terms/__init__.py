"""What a model is made of: its terms and target, and how a batch becomes their columns."""
