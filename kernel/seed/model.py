"""A Seed in its one canonical shape. `shapes` brings the files that people write into it."""

from pydantic import ConfigDict, Field

from ..frozen import Frozen


class Section(Frozen):
    """Unknown keys are kept, at every level, and written back."""

    model_config = ConfigDict(extra="allow")


class CheckFile(Frozen):
    path: str
    content: str


class Check(Frozen):
    command: str | None = None
    artifacts: tuple[str, ...] = ()
    assertion: str | None = None
    files: tuple[CheckFile, ...] = ()
    """Written into the copy while the command runs. The agent never sees them."""
    least_coverage: float | None = None
    """The share that the coverage figure in the command's output must reach."""
    timeout: int | None = None
    # Left out when empty, since a check's JSON is hashed into stored keys and receipts.
    junit: tuple[str, ...] = Field(default=(), exclude_if=lambda patterns: not patterns)
    """Globs of the JUnit XML files that the command writes."""
    base: str = Field(default="", exclude_if=lambda commit: not commit)
    """For a plugin: the commit that it is shown the changes from. Set only to run the check."""

    def describe(self) -> list[str]:
        parts = [f"runs: {self.command}"] if self.command else []
        parts += [f"output holds: {self.assertion}"] if self.assertion else []
        return parts + ([f"files: {', '.join(self.artifacts)}"] if self.artifacts else [])


class Criterion(Section):
    id: str
    description: str
    verify_command: str | None = None
    expected_artifacts: tuple[str, ...] = ()
    output_assertion: str | None = None
    verify_exemption_reason: str | None = None
    depends_on: tuple[str, ...] = ()
    invariant: bool = False
    protected: tuple[str, ...] = ()
    may_change: tuple[str, ...] = ()
    semantic_ac_key: str | None = None
    """Carried for `ouroboros-ai`. Stored keys go stale, so nothing here relies on one."""

    @property
    def check(self) -> Check | None:
        if self.verify_command is None and not self.expected_artifacts:
            return None
        return Check(
            command=self.verify_command,
            artifacts=self.expected_artifacts,
            assertion=self.output_assertion,
        )


class OntologyField(Section):
    name: str
    type: str = "string"
    description: str = ""
    required: bool = True


class Ontology(Section):
    name: str = ""
    description: str = ""
    fields: tuple[OntologyField, ...] = ()


class Principle(Section):
    name: str
    description: str = ""
    weight: float = Field(default=1.0, ge=0, le=1)


class ExitCondition(Section):
    name: str
    description: str = ""
    criteria: str = ""


class ContextReference(Section):
    path: str
    role: str = "primary"
    summary: str = ""


class Brownfield(Section):
    project_type: str = "greenfield"
    context_references: tuple[ContextReference, ...] = ()
    existing_patterns: tuple[str, ...] = ()
    existing_dependencies: tuple[str, ...] = ()


class Metadata(Section):
    seed_id: str = ""
    version: str = "1.0.0"
    created_at: str | None = None
    ambiguity_score: float | None = Field(default=None, ge=0, le=1)
    interview_id: str | None = None
    parent_seed_id: str | None = None
    origin: str | None = None
    """`plugin:NAME` on a Seed that a plugin wrote: its commands are not the user's own."""


class Seed(Section):
    goal: str
    task_type: str = "code"
    constraints: tuple[str, ...] = ()
    acceptance_criteria: tuple[Criterion, ...]
    protected: tuple[str, ...] = ()
    may_change: tuple[str, ...] = ()
    ontology_schema: Ontology = Field(default_factory=Ontology)
    evaluation_principles: tuple[Principle, ...] = ()
    exit_conditions: tuple[ExitCondition, ...] = ()
    brownfield_context: Brownfield = Field(default_factory=Brownfield)
    metadata: Metadata = Field(default_factory=Metadata)

    @property
    def artifacts(self) -> set[str]:
        """Every criterion's expected files. They count as work even if git ignores them."""
        return {path for each in self.acceptance_criteria for path in each.expected_artifacts}

    @property
    def changeable(self) -> tuple[str, ...]:
        """The tests and rules that the work may change. All criteria end on the same tree."""
        of_criteria = (path for each in self.acceptance_criteria for path in each.may_change)
        return tuple(dict.fromkeys([*self.may_change, *of_criteria]))

    def with_metadata(self, **values: str | float) -> "Seed":
        return self.but(metadata=self.metadata.but(**values))
