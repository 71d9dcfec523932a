"""Checkpoints: saved states that only shorten a fold, each chained to the one before."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple


class Checkpoint(NamedTuple):
    sequence: int
    """The last event that `state` includes."""
    state: str
    """JSON."""
    previous_hash: str
    hash: str


def seal_checkpoint(owner: str, sequence: int, state: str, previous_hash: str) -> Checkpoint:
    sealed = f"{owner}\0{sequence}\0{previous_hash}\0{state}".encode()
    return Checkpoint(sequence, state, previous_hash, hashlib.sha256(sealed).hexdigest())


def intact_checkpoints(owner: str, stored: Iterable[Checkpoint]) -> list[Checkpoint]:
    """Those whose hash holds and which follow from the last good one, oldest first."""
    chain: list[Checkpoint] = []
    for each in stored:
        previous_hash = chain[-1].hash if chain else ""
        if each == seal_checkpoint(owner, each.sequence, each.state, previous_hash):
            chain.append(each)
    return chain
