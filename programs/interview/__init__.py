"""`ooo interview` and `ooo seed`: from a vague goal to a Seed."""
