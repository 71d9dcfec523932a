"""What `ooo commit` and `ooo pr` share: a run's work as a commit of the user's."""
