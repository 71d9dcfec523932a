"""The things that a run does. Each takes plain data, returns plain data, and records nothing.

`contract.py` has the data. Check, attempt, merge and discover need only a `Worker`, so they can be
done wherever there is a copy of the commits.
"""
