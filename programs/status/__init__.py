"""`ooo status`, `diff`, `logs`, `events`, `job` and `cleanup`: what has happened and is left."""
