"""What a run does next, and what follows from a step's result. No I/O: values in, values out.

Start at `next_step.py`.
"""
