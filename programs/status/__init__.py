"""`ooo status`, `events`, `job` and `cleanup`: what has happened, and what it has left."""
