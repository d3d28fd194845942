"""How wrong a fit is and will be: held-out error, inference, ranges and findings."""
