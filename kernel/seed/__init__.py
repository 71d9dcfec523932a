"""The Seed: a goal and its acceptance criteria, frozen."""
