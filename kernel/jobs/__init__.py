"""Jobs: commands that run in a process of their own, after their caller has gone."""
