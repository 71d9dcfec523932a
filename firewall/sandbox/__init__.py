"""Runs a program under a policy that the operating system enforces. See docs/sandbox.md."""

from .confined import run_confined
from .policy import CannotEnforce, Policy

__all__ = ["CannotEnforce", "Policy", "run_confined"]
