"""Runs in the store."""

from typing import get_args

from ..store.aggregates import Aggregate, Journal
from .events import RunEvent
from .folding import fold
from .run import Run

RUNS = Aggregate[Run, RunEvent]("run", Run, get_args(RunEvent), fold)
RunJournal = Journal[Run, RunEvent]
