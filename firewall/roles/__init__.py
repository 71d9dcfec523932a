"""Plugins that take part in a run: the kernel's `Extensions`. The contract is rfcs/roles.md."""
