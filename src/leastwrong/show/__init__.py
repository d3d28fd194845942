"""A model for people: its content as data, then the terminal, pages, plots and formulas."""
