"""Gets a run's work to the user: onto a branch, into their folder, and out of it again."""
