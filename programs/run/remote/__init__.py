"""Has a run's attempts and checks done by `ooo worker`. Loaded only where a server is named.

The engine, the merges and the models stay on this machine. `messages.py` has what travels.
"""
