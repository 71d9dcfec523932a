"""`ooo evolve`, `ooo ralph` and `ooo lineage`: a Seed and its code, over generations."""
