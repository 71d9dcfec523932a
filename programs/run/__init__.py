"""`ooo run`, and what acts on a run: `apply`, `undo`, `cancel`, `report` and `receipt`."""
