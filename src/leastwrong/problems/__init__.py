"""From a table to the sums or rows that a solver needs, in whichever form suits their size."""
