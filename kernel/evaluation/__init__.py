"""Verdicts, from evidence that the kernel gathers itself: checks, a judge, a consensus."""
