"""`ooo pm` and `ooo brownfield`: requirements, and the repositories that they are for."""
