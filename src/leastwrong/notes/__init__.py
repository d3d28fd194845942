"""The sentences about a fit: what was left out or assumed, and what is suspect."""
