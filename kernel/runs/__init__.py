"""Runs: their state as a fold over events, who owns one, and how one is reported."""

from .applying import apply_run
from .delivery import carry_over, checks_folder, copies_folder, put_away, repository_of, work_of
from .finding import find_run, follow_project, project_run_ids
from .folder import holding_folder, transactions_of
from .ownership import is_owned, owning
from .records import RunJournal, load_run, open_run, run_ids
from .report import observe_run, report_run
from .state import Options, Run
from .tree import ACTree, Node, Placement, Work
from .wording import describe_run

__all__ = [
    "ACTree",
    "Node",
    "Options",
    "Placement",
    "Run",
    "RunJournal",
    "Work",
    "apply_run",
    "carry_over",
    "checks_folder",
    "copies_folder",
    "describe_run",
    "find_run",
    "follow_project",
    "holding_folder",
    "is_owned",
    "load_run",
    "observe_run",
    "open_run",
    "owning",
    "project_run_ids",
    "put_away",
    "report_run",
    "repository_of",
    "run_ids",
    "transactions_of",
    "work_of",
]
