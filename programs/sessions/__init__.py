"""What the programs that ask a model have in common: a stored state, flags and a budget."""
