"""The search for pairs of columns with a joint effect, and the separation of that effect from the columns' own."""
