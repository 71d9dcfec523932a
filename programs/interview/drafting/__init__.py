"""Seeds that a model writes or revises: the shapes it answers in, and what is wrong with them."""
