"""Runs a program under a policy that the operating system enforces. See docs/sandbox.md."""
