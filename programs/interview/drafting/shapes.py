"""Parts of a Seed, as a model writes them. `checks.prompt.md` explains the keys."""

from ....kernel.runtimes.model import Answer, Text


class DraftCriterion(Answer):
    id: Text
    description: str
    verify_command: str | None
    expected_artifacts: list[str]
    output_assertion: str | None
    depends_on: list[str]
    invariant: bool


class Term(Answer):
    name: Text
    type: Text
    description: str
