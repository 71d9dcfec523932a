"""`ooo run`, and what acts on a run: `steer`, `apply`, `undo`, `cancel`, `report` and `receipt`."""
