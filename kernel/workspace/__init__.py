"""Where the work happens, apart from the user's folder, and how it gets back there.

Each run has a bare repository of its own, which borrows the project's objects. All of our git
calls use that repository's configuration, so nothing that the project or an agent configures
(hooks, filters, a file system monitor) is ever run by us.
"""

from .applying import ApplyConflict, Edit, merge_with_disk
from .branches import publish_branch, withdraw_branch
from .checkouts import Checkout, Checkouts, is_covered
from .git import GitError
from .in_place import InPlace
from .merging import merge
from .project import (
    Project,
    find_project,
    last_commit,
    locate_project,
)
from .repository import Change, Repository
from .snapshots import list_project_files, take_snapshot

__all__ = [
    "ApplyConflict",
    "Change",
    "Checkout",
    "Checkouts",
    "Edit",
    "GitError",
    "InPlace",
    "Project",
    "Repository",
    "find_project",
    "is_covered",
    "last_commit",
    "list_project_files",
    "locate_project",
    "merge",
    "merge_with_disk",
    "publish_branch",
    "take_snapshot",
    "withdraw_branch",
]
