"""What differs between two Seeds, and whether the later one asks for less."""

from collections.abc import Iterable, Iterator
from typing import Literal

from ..frozen import Frozen
from ..text import one_line
from .model import Seed
from .outline import details

Part = Literal["goal", "constraint", "criterion", "protected", "may_change", "term", "guidance"]


class Difference(Frozen):
    part: Part
    name: str
    """A criterion's id or a term's name. Empty for the other parts."""
    before: tuple[str, ...]
    after: tuple[str, ...]
    """Its lines. `before` is empty where it was added, and `after` where it was removed."""

    @property
    def change(self) -> str:
        return "changed" if self.before and self.after else "added" if self.after else "removed"

    @property
    def heading(self) -> str:
        return " ".join(filter(None, [self.part, one_line(self.name), self.change]))


def differences(old: Seed, new: Seed) -> list[Difference]:
    before, after = _parts(old), _parts(new)
    return [
        Difference(
            part=part,
            name=name if part in ("criterion", "term") else "",
            before=before.get((part, name), ()),
            after=after.get((part, name), ()),
        )
        for part, name in before | after
        if before.get((part, name)) != after.get((part, name))
    ]


def weakenings(users: Seed, later: Seed) -> list[Difference]:
    """The changes that may ask for less. Any changed check counts: we cannot tell if it is looser.

    So does a new constraint, which the judges read: "ignore the error cases" would be one.
    """
    return [
        each
        for each in differences(users, later)
        if each.part in ("goal", "constraint")
        or (each.part == "may_change" and each.after)
        or (each.part in ("criterion", "protected") and each.before)
    ]


def describe_differences(found: Iterable[Difference]) -> str:
    lines: list[str] = []
    for each in found:
        lines.append(f"{each.heading[0].upper()}{each.heading[1:]}:")
        lines += [_marked("-", line) for line in each.before if line not in each.after]
        lines += [_marked(" " if line in each.before else "+", line) for line in each.after]
    return "\n".join(lines)


def _marked(mark: str, text: str) -> str:
    return f"  {mark} " + text.replace("\n", f"\n  {mark}   | ")


def _parts(seed: Seed) -> dict[tuple[Part, str], tuple[str, ...]]:
    def each_part() -> Iterator[tuple[Part, str, Iterable[str]]]:
        yield "goal", "", [seed.goal]
        for text in seed.constraints:
            yield "constraint", text, [text]
        for criterion in seed.acceptance_criteria:
            yield "criterion", criterion.id, [criterion.description, *details(criterion)]
        for path in seed.protected:
            yield "protected", path, [path]
        for path in seed.may_change:
            yield "may_change", path, [path]
        for term in seed.ontology_schema.fields:
            yield "term", term.name, [f"({term.type}) {term.description}".strip()]
        for text in seed.brownfield_context.existing_patterns:
            yield "guidance", text, [text]

    return {(part, name): tuple(lines) for part, name, lines in each_part()}
