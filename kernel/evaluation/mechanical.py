"""A project's own commands, from `.ouroboros/mechanical.toml`."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError, field_validator

from ..documents import read_text
from ..errors import BadInput
from ..extensions import Extension
from ..frozen import Frozen
from ..seed.model import Check, Criterion, Seed
from ..settings import Settings
from ..text import did_you_mean, syntax_hint
from ..workspace.environment import is_setup_command
from ..workspace.toolchains import detect_guards
from .verdicts import Subject

MECHANICAL_FILE = Path(".ouroboros", "mechanical.toml")
COMMANDS = ("lint", "build", "test", "static", "coverage")
_INCIDENTAL = re.compile(
    r"^(uv run |poetry run )?(python3? -m )?| run | -[qv]+\b| discover$| --continue-on-\S+"
)
_NOT_KEYS = ("off", "detected", "repeated", "plugins")
PLUGIN_GUARD = "@plugin:"


class Mechanical(Frozen):
    # A misspelt key would be a check that silently never runs.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    setup: str | None = None
    lint: str = ""
    build: str = ""
    test: str = ""
    static: str = ""
    coverage: str = ""
    timeout: int = Field(default=300, ge=1)
    coverage_threshold: float = Field(default=0.7, ge=0, le=1)
    off: tuple[str, ...] = ()
    """Those that the file sets to false, so that none is detected in their place."""
    detected: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """For the names that the file leaves out. A second language's has a name like `test:node`."""
    repeated: tuple[str, ...] = Field(default=(), exclude_if=lambda commands: not commands)
    """Those that were detected, and are not run apart because a criterion has the same command."""
    plugins: dict[str, str] = Field(default={}, exclude_if=lambda commands: not commands)
    """The checks that the user's plugins add to every run, by plugin."""
    junit: tuple[str, ...] = Field(default=(), exclude_if=lambda patterns: not patterns)
    """Globs of the JUnit XML files that the test command writes."""

    @field_validator("junit", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("junit")
    @classmethod
    def _inside_the_project(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for path in map(Path, patterns):
            if path.is_absolute() or not path.parts or ".." in path.parts:
                raise ValueError("each pattern must be a path inside the project")
            if any("**" in part and part != "**" for part in path.parts):
                raise ValueError("`**` must stand alone between slashes, as in reports/**/*.xml")
        return patterns

    def commands(self) -> dict[str, str]:
        """All that may run, the setup first."""
        setup = {"setup": self.setup} if self.setup and is_setup_command(self.setup) else {}
        plugins = {f"plugin:{name}": line for name, line in self._plugin_checks().items()}
        return setup | self._checks() | plugins

    def subjects(self) -> list[Subject]:
        """Each command as an invariant, so that work which breaks one is sent back to mend it."""
        own = [self._subject(name, command) for name, command in self._checks().items()]
        return own + [plugin_guard(name, line) for name, line in self._plugin_checks().items()]

    def with_plugins(self, checks: Iterable[Extension]) -> "Mechanical":
        return self.but(plugins={each.plugin: each.line for each in checks})

    def _plugin_checks(self) -> dict[str, str]:
        """One that the project names too is run once."""
        declared = self._checks().values()
        return {name: line for name, line in self.plugins.items() if line not in declared}

    def _checks(self) -> dict[str, str]:
        declared = {name: getattr(self, name) for name in COMMANDS if getattr(self, name)}
        return declared | self.detected

    def _subject(self, name: str, command: str) -> Subject:
        least = self.coverage_threshold if name == "coverage" else None
        wanted = "succeeds" if least is None else f"reports at least {least:.0%}"
        kind = name.partition(":")[0]
        description = f"The project's {kind} command, `{command}`, {wanted}"
        junit = self.junit if name == "test" else ()
        return Subject(
            criterion=Criterion(id=f"@{name}", description=description, invariant=True),
            check=Check(command=command, least_coverage=least, timeout=self.timeout, junit=junit),
            source="project",
            is_detected=name in self.detected,
        )


def plugin_guard(plugin: str, line: str) -> Subject:
    description = f"The plugin `{plugin}` finds nothing new"
    criterion = Criterion(id=PLUGIN_GUARD + plugin, description=description, invariant=True)
    return Subject(criterion=criterion, check=Check(command=line), source="project")


def project_commands(folder: Path, settings: Settings, seed: Seed) -> Mechanical:
    """The project's file, and what is detected beside it, under the user's settings."""
    mechanical = read_mechanical(folder)
    setup = settings.setup or mechanical.setup
    if not settings.stage1_enabled:
        return Mechanical(setup=setup)
    settled = {*mechanical.off, *mechanical.commands()}
    # These hold the final tree to the same command, and any part of the work that is offered.
    criteria = seed.acceptance_criteria
    run_anyway = {
        _essence(each.verify_command)
        for each in criteria
        if each.verify_command and (each.invariant or len(criteria) == 1)
    }
    found = detect_guards(folder).items()
    wanted = {name: command for name, command in found if name.partition(":")[0] not in settled}
    repeated = [command for command in wanted.values() if _essence(command) in run_anyway]
    detected = {name: command for name, command in wanted.items() if command not in repeated}
    return mechanical.but(setup=setup, detected=detected, repeated=repeated)


def _essence(command: str) -> str:
    return " ".join(_INCIDENTAL.sub(" ", command).split())


def read_mechanical(folder: Path) -> Mechanical:
    path = folder / MECHANICAL_FILE
    return parse_mechanical(read_text(path), path) if path.is_file() else Mechanical()


def parse_mechanical(text: str, path: Path) -> Mechanical:
    text = re.sub(r"\r\n?", "\n", text)
    try:
        values = tomllib.loads(text)
        off = [name for name in COMMANDS if values.get(name) in (False, "")]
        given = {key: value for key, value in values.items() if key not in off}
        for key in given.keys() & _NOT_KEYS:
            raise _no_such_key(path, key)
        return Mechanical.model_validate(given).but(off=off)
    except tomllib.TOMLDecodeError as error:
        hint = syntax_hint(text, "Mend that line, or run `ooo detect --force`.")
        raise BadInput(f"{path}: {error}", hint) from None
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = str(error["loc"][0])
        if error["type"] != "extra_forbidden":
            problem = error["msg"].removeprefix("Value error, ").lower()
            raise BadInput(f"{path}: `{key}`: {problem}.") from None
        raise _no_such_key(path, key) from None


def _no_such_key(path: Path, key: str) -> BadInput:
    known = [name for name in Mechanical.model_fields if name not in _NOT_KEYS]
    hint = did_you_mean(key, known) or f"The keys are {', '.join(known)}."
    return BadInput(f"{path}: there is no key `{key}`.", hint)
