"""Copies of the project, in which a command does what it would do in the user's folder.

`pool.py` hands them out. See docs/copies.md.
"""

from .borrowed import INCLUDE_FILE, include_line
from .pool import Copies, open_copies, preview

__all__ = ["INCLUDE_FILE", "Copies", "include_line", "open_copies", "preview"]
