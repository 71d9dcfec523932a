"""Calls that go on in the background, each in a process of its own."""
