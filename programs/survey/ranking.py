"""Which passages a goal leads to: by its words, by its names, and by what those passages use.

The weights were fitted on the releases in `benchmarks/real_changes.txt`.
"""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import PurePosixPath

from .passages import Passage
from .sources import Role, role_of
from .words import code_names_in, identifiers_in, searchable, words_of

MOST_WORDS = 200
# So many of the best passages pass a part of their score on.
LEADS = 8
SECOND_LEADS = 25
UNABRIDGED = 3
# What is left when the passages of other roles have taken their share goes to the code.
SHARES: dict[Role, float] = {"code": 1, "test": 0.06, "other": 0.03}

_BRANCH = re.compile(r"\b(if|for|while|try|match|switch)\b")

Scores = defaultdict[Passage, float]


def rank(passages: Sequence[Passage], query: str, named_files: Collection[str]) -> list[Passage]:
    """The best first. Those that nothing leads to are left out."""
    scores = _by_words(passages, query)
    names, plain = code_names_in(query), identifiers_in(query)
    for passage in passages:
        scores[passage] += _by_name(passage, names, plain) + 0.5 * (passage.path in named_files)
    _add_parts_of_names(scores, passages, words_of(query)[:MOST_WORDS])
    _add_neighbours(scores, passages)
    found = (passage for passage in passages if scores[passage] > 0)
    ranked = sorted(found, key=lambda each: -_worth(each, scores[each]))
    return [*ranked[:UNABRIDGED], *(each.abridged() for each in ranked[UNABRIDGED:])]


def most_used(passages: Sequence[Passage]) -> list[Passage]:
    """For a goal that leads to little: the definitions that the rest of the code rests on."""
    users = Counter(name for passage in passages for name in identifiers_in(passage.text))
    code = [passage for passage in passages if role_of(passage.path) == "code"]
    names = {passage: passage.name.rpartition(".")[2] for passage in code}
    definers = Counter(names.values())
    shares = {passage: users[name] / definers[name] for passage, name in names.items() if name}
    used = (passage for passage, share in shares.items() if share > 1)
    return [passage.abridged() for passage in sorted(used, key=lambda each: -shares[each])]


def fitting(ranked: Iterable[Passage], size: int, shares: Mapping[Role, float]) -> list[Passage]:
    room: dict[Role, float] = {role: share * size for role, share in shares.items()}
    chosen: list[Passage] = []
    files: set[str] = set()
    for passage in ranked:
        role = role_of(passage.path)
        cost = passage.size + len(passage.name) + (passage.path not in files) * _heading(passage)
        if cost <= min(size, room[role]):
            chosen.append(passage)
            files.add(passage.path)
            size, room[role] = size - cost, room[role] - cost
    return chosen


def size_of(passages: Collection[Passage]) -> int:
    headings = {passage.path: _heading(passage) for passage in passages}
    return sum(each.size + len(each.name) for each in passages) + sum(headings.values())


def _worth(passage: Passage, score: float) -> float:
    """Behaviour lies in definitions that branch. A short passage leaves room for more."""
    short = passage.abridged()
    if role_of(passage.path) == "code":
        score = score * (1 if passage.name else 0.5) + 0.2 * bool(_BRANCH.search(short.text))
    return score / max(short.size, 500) ** 0.25


def _heading(passage: Passage) -> int:
    return len(passage.path) + 55


def _by_words(passages: Sequence[Passage], query: str) -> Scores:
    """BM25, by SQLite's full-text search. The best passage of each role scores 1."""
    scores: Scores = defaultdict(float)
    if not (words := words_of(query)[:MOST_WORDS]):
        return scores
    rows = (
        (
            number,
            searchable(each.name),
            searchable(each.path),
            searchable(each.abridged().text),
            searchable(each.text),
        )
        for number, each in enumerate(passages)
    )
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("create virtual table p using fts5(name, path, code, text, tokenize=porter)")
        index.executemany(
            "insert into p (rowid, name, path, code, text) values (?, ?, ?, ?, ?)", rows
        )
        hits: list[tuple[int, float]] = index.execute(
            "select rowid, -bm25(p, 4, 2, 1, 0.3) from p where p match ? order by 2 desc",
            [" OR ".join(f'"{word}"' for word in words)],
        ).fetchall()
    best: dict[Role, float] = {}
    for number, score in hits:
        passage = passages[number]
        scores[passage] = score / best.setdefault(role_of(passage.path), score)
    return scores


def _by_name(passage: Passage, code_names: Collection[str], plain: Collection[str]) -> float:
    if not passage.name:
        return 0
    *around, own = [PurePosixPath(passage.path).stem, *passage.name.split(".")]
    score = 0.3 * (own in plain) + 0.2 * any(name in plain for name in around[1:])
    for *qualifiers, last in (name.split(".") for name in code_names):
        is_placed = not set(qualifiers).isdisjoint(around)
        if last == own:
            score = max(score, 2 if is_placed else 0.6 if qualifiers else 1)
        elif last in around[1:]:
            score = max(score, 1 if is_placed else 0.7)
        elif is_placed or last == around[0]:
            score = max(score, 0.3)
    return score


def _add_parts_of_names(scores: Scores, passages: Sequence[Passage], words: Sequence[str]) -> None:
    """For names such as `AUGASSIGN` and `strfduration`, in which nothing marks off the words."""
    code = (passage for passage in passages if role_of(passage.path) == "code")
    names = {passage: passage.name.rpartition(".")[2].lower() for passage in code}
    for stem in {word[:6] for word in words if len(word) > 3}:
        holders = [passage for passage, name in names.items() if stem in name]
        for passage in holders:
            scores[passage] += 0.8 / max(len(holders), 4) ** 0.5


def _add_neighbours(scores: Scores, passages: Sequence[Passage]) -> None:
    """What the best passages call, what that calls in turn, their callers, and their neighbours."""
    code = [passage for passage in passages if role_of(passage.path) == "code"]
    tests = [passage for passage in passages if role_of(passage.path) == "test"]
    uses = {passage: identifiers_in(passage.abridged().text) for passage in (*code, *tests)}
    defined = defaultdict[str, list[Passage]](list)
    for passage in code:
        for name in _names_that_lead_to(passage):
            defined[name].append(passage)

    def called_by(leads: Iterable[Passage], weights: Scores) -> Scores:
        gains: Scores = defaultdict(float)
        for lead in leads:
            for used in (defined.get(name, []) for name in uses[lead] - _names_that_lead_to(lead)):
                for passage in used:
                    gains[passage] = max(gains[passage], weights[lead] / len(used) ** 0.5)
        return gains

    leads = _best(code, scores, LEADS)
    called = called_by(leads, scores)
    called_in_turn = called_by(_best(code, called, SECOND_LEADS), called)
    callers = _callers_of(leads, scores, uses)
    of_class = {_outermost(lead): scores[lead] for lead in reversed(leads) if lead.name}
    of_file = {each.path: scores[each] for each in sorted(code, key=scores.__getitem__)}
    for each in passages:
        scores[each] += 0.25 * called[each] + 0.3 * called_in_turn[each] + 0.3 * callers[each]
        scores[each] += 0.15 * of_class.get(_outermost(each), 0) + 0.3 * of_file.get(each.path, 0)


def _callers_of(
    leads: Iterable[Passage], scores: Scores, uses: Mapping[Passage, set[str]]
) -> Scores:
    gains: Scores = defaultdict(float)
    for lead in leads:
        own = _names_that_lead_to(lead)
        callers = [passage for passage, names in uses.items() if not own.isdisjoint(names)]
        for passage in callers:
            gains[passage] = max(gains[passage], scores[lead] / len(callers) ** 0.25)
    return gains


def _outermost(passage: Passage) -> tuple[str, str]:
    return passage.path, passage.name.partition(".")[0]


def _best(passages: Iterable[Passage], scores: Scores, count: int) -> list[Passage]:
    return sorted(passages, key=lambda passage: -scores[passage])[:count]


def _names_that_lead_to(passage: Passage) -> set[str]:
    """A constructor is called by the name of its class."""
    *around, own = passage.name.split(".")
    is_constructor = own in ("__init__", "__call__", "constructor", "initialize", "new")
    return set(around[-1:]) if is_constructor else {own} - {""}
