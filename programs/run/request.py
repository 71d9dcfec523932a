"""What a command that runs checks was asked to run, so that it can be shown first."""

from pathlib import Path
from typing import NamedTuple

from ...kernel.context import Context, Result, User
from ...kernel.errors import NotConfirmed
from ...kernel.evaluation.mechanical import Mechanical, project_commands
from ...kernel.files import given_path
from ...kernel.redaction import MARKER, Verbatim, redact_prompt
from ...kernel.redaction.project import learn_project_secrets
from ...kernel.seed.files import load_seed
from ...kernel.seed.model import Seed
from ...kernel.seed.outline import outline
from ...kernel.seed.pitfalls import labels_among_artifacts
from ...kernel.settings import Settings
from ...kernel.text import listed, one_line
from ...kernel.workspace.copies import preview
from ...kernel.workspace.environment import Environment
from ...kernel.workspace.project import Project, locate_project
from ...kernel.workspace.surroundings import Surroundings


class RunRequest(NamedTuple):
    seed: Seed
    project: Project
    mechanical: Mechanical
    seed_file: Path | None = None

    async def dry_run(self, context: Context, settings: Settings, in_place: bool = False) -> Result:
        surroundings = await Surroundings.of(context, settings, self.project)
        environment = Environment(sandbox=surroundings.sandbox_name)
        if not in_place:
            setup, build = self.mechanical.setup, self.mechanical.build
            environment = await preview(surroundings, self.seed.artifacts, setup=setup, build=build)
        data = {
            "dry_run": True,
            "goal": self.seed.goal,
            "project_dir": str(self.project.folder),
            "criteria": [criterion.to_json() for criterion in self.seed.acceptance_criteria],
            "mechanical": self.mechanical.commands(),
            "environment": environment.to_json(),
        }
        around = [f"   {line}" for line in environment.describe(ran="Would run")]
        text = "\n".join([self._describe(), *around, "Nothing was run."])
        return Result(data, Verbatim(text) if self.seed.metadata.origin else text)

    async def confirm_if_foreign(self, user: User) -> None:
        """A plugin's Seed would run its commands outside the plugin's sandbox."""
        if (origin := self.seed.metadata.origin) is None:
            return
        facts = f"{self._describe()}\n\nThis Seed came from {one_line(origin, 80)}."
        # What the user is to approve is shown whole, or a command could pose as a secret.
        user.tell(Verbatim(facts))
        question = "Run its commands, and your agent, with your logins and the network?"
        if not (user.present and await user.confirm(question)):
            hint = "Read its commands above, then pass --yes."
            raise NotConfirmed("The Seed was not run.", hint, f"{facts}\n{question}")

    def _describe(self) -> str:
        commands = self.mechanical.commands().items()
        lines = [f"   {name}: " + command.replace("\n", "\n     | ") for name, command in commands]
        return "\n".join([outline(self.seed), "", f"Project: {self.project.folder}", *lines])


def read_seed(context: Context, file: str) -> Seed:
    seed, warnings = load_seed(given_path(context.cwd, file))
    for warning in warnings:
        context.user.tell(f"Warning: {warning}")
    return seed


async def read_request(
    context: Context, settings: Settings, seed: str, project_dir: str | None
) -> RunRequest:
    request = await request_for(context, settings, read_seed(context, seed), project_dir)
    return request._replace(seed_file=given_path(context.cwd, seed).resolve())


async def request_for(
    context: Context, settings: Settings, seed: Seed, project_dir: str | None
) -> RunRequest:
    project = await locate_project(given_path(context.cwd, project_dir or ""), context.home)
    learn_project_secrets(project.root)
    if warning := _secret_warning(seed):
        context.user.tell(f"Warning: {warning}")
    warn_of_labels(context.user, seed, project.folder)
    extensions = context.extensions(project.folder)
    for warning in extensions.warnings():
        context.user.tell(f"Warning: {warning}")
    mechanical = project_commands(project.folder, settings, seed)
    return RunRequest(seed, project, mechanical.with_plugins(extensions.in_role("check")))


def warn_of_labels(user: User, seed: Seed, folder: Path) -> None:
    for criterion in seed.acceptance_criteria:
        if labels := criterion.check and labels_among_artifacts(criterion.check, folder):
            named = one_line(listed(f"`{label}`" for label in labels))
            user.tell(
                f"Warning: criterion {criterion.id} fails unless the work makes a file or folder "
                f"with exactly this name: {named}. `expected_artifacts` takes paths, such as "
                "`docs/report.md`. A label belongs in the description."
            )


def _secret_warning(seed: Seed) -> str:
    criteria = seed.acceptance_criteria
    words = "\n".join([seed.goal, *seed.constraints, *(each.description for each in criteria)])
    if redact_prompt(words) == words:
        return ""
    return (
        f"the Seed's words hold a secret, which agents and models are shown as {MARKER}. "
        "If the work needs it, put it in a variable and name that."
    )
