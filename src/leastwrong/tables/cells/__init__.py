"""What cells mean: blanks, numbers, dates, yes/no and text, a whole column at a time."""
