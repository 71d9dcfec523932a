"""Gets each test's result from a command that is not changed. See docs/test-results.md.

What lies in `hooks/` runs inside the command, and writes to a folder that the readers here read.
"""
