"""Every setting, with its default and the values that it takes. To add one, add a field."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, TypeVar

Value = str | int | float | bool | None
T = TypeVar("T")


class Setting(NamedTuple):
    key: str
    """Its place in `config.toml`. Where `ouroboros-ai` has the same setting, the same key."""
    summary: str
    parse: Callable[[str], Value]
    variables: tuple[str, ...]


def _text(value: str) -> str | None:
    return value.strip() or None


def _full_path(value: str) -> str | None:
    """A relative one would let the project folder supply the file."""
    if (path := _text(value)) and not path.startswith(("/", "~/")):
        raise ValueError("a path from / or ~/")
    return path


def _full_paths(value: str) -> str | None:
    paths = [path.strip() for path in value.split(":") if path.strip()]
    if not all(path == "~" or path.startswith(("/", "~/")) for path in paths):
        raise ValueError("paths from / or ~/, with `:` between them")
    return ":".join(paths) or None


def _store_url(value: str) -> str | None:
    from .store_url import parse_store_url

    if url := _text(value):
        parse_store_url(url)
    return url


def _at_least(lowest: int) -> Callable[[str], int]:
    def parse(value: str) -> int:
        if not value.strip().isdecimal() or int(value) < lowest:
            raise ValueError(f"a whole number, {lowest} or more")
        return int(value)

    return parse


def _number(highest: float, wanted: str) -> Callable[[str], float]:
    def parse(value: str) -> float:
        with suppress(ValueError):
            if 0 <= float(value) <= highest:
                return float(value)
        raise ValueError(wanted)

    return parse


_share = _number(1, "a number from 0 to 1")
_amount = _number(1e9, "a number, 0 or more")


def _switch(value: str) -> bool:
    if value.lower() not in ("true", "false", "1", "0"):
        raise ValueError("true or false")
    return value.lower() in ("true", "1")


def _permission_mode(value: str) -> str:
    # The other spellings are those of `ouroboros-ai`.
    modes = {
        "default": "read-only",
        "acceptEdits": "workspace-write",
        "bypassPermissions": "unrestricted",
    }
    if (mode := modes.get(value, value)) not in modes.values():
        raise ValueError("read-only, workspace-write or unrestricted")
    return mode


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        if value not in choices:
            raise ValueError(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return value

    return parse


def _server_address(value: str) -> str:
    found = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", value.strip())
    if not found:
        raise ValueError("HOST:PORT, such as localhost:7233, or none")
    return found[0] if found[2] or found[0] == "none" else f"{found[0]}:7233"


def _git_remote(value: str) -> str:
    """Not a name such as `origin`, which would let the project choose the place."""
    if not re.fullmatch(r"(~?/|(https?|ssh|git|file)://|\w[\w.@-]*:(?!:|//)).+", value.strip()):
        raise ValueError("a git URL, or a path from / or ~/")
    return value.strip()


def _name(value: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,200}", value.strip()):
        raise ValueError("a name of letters, digits, `.`, `_` and `-`")
    return value.strip()


# A runtime's name stands alone, before `:MODEL`, or in a list with commas.
_OLD_RUNTIME_NAME = re.compile(
    r"(?i)(?:^|(?<=,))(?P<space>\s*)(?:(?P<claude>claude)[-_](?:code|sdk|mcp)(?:[-_]cli)?"
    r"|(?P<other>claude|codex|opencode|gemini|copilot|hermes|kiro|acp|command|openai"
    r"|opencode[-_]plugin)[-_]cli)(?=\s*(?:[:,]|$))"
)


def _with_current_names(value: str) -> str:
    """Release 0.1.0 also took names such as `claude_code` and `codex-cli`, and stored them."""
    return _OLD_RUNTIME_NAME.sub(r"\g<space>\g<claude>\g<other>", value)


def _runtime_or_model(value: str) -> str | None:
    """An old name is refused here, because later it would be taken for the name of a model."""
    if (current := _with_current_names(value)) != value:
        raise ValueError(f"written `{current}`")
    return _text(value)


def _setting(
    key: str, default: Value, parse: Callable[[str], Value], variables: str, summary: str
) -> Any:
    names = tuple(f"OUROBOROS_{name}" for name in variables.split())
    return field(default=default, metadata={"setting": Setting(key, summary, parse, names)})


@dataclass(frozen=True)
class Settings:
    """The value of each setting."""

    runtime: str | None = _setting(
        "orchestrator.runtime_backend", None, _runtime_or_model, "RUNTIME AGENT_RUNTIME",
        "Who does the work. Unset: the first agent CLI on PATH.",
    )  # fmt: skip
    agent_command: str | None = _setting(
        "orchestrator.agent_command", None, _text, "AGENT_COMMAND",
        "The executable and arguments of the runtimes `command` and `acp`.",
    )  # fmt: skip
    permission_mode: str = _setting(
        "orchestrator.permission_mode", "workspace-write", _permission_mode,
        "PERMISSION_MODE AGENT_PERMISSION_MODE",
        "What the agent may do: read-only, workspace-write or unrestricted.",
    )  # fmt: skip
    mcp_config: str | None = _setting(
        "orchestrator.mcp_config", None, _full_path, "",
        "The MCP servers for agents. Unset: OUROBOROS_MCP_CONFIG, else `mcp_servers.yaml`.",
    )  # fmt: skip
    opencode_mode: str = _setting(
        "orchestrator.opencode_mode", "subprocess", _one_of("plugin", "subprocess"),
        "OPENCODE_MODE",
        "With `plugin`, calls from OpenCode are worked on in its own child sessions.",
    )  # fmt: skip
    jobs: int = _setting(
        "orchestrator.max_parallel_workers", 3, _at_least(1), "JOBS MAX_PARALLEL_WORKERS",
        "Attempts that run at once.",
    )  # fmt: skip
    agent_model: str | None = _setting(
        "execution.default_model", None, _text, "EXECUTION_MODEL",
        "The model that the agent works with. Unset: the agent's own default.",
    )  # fmt: skip
    retries: int = _setting(
        "execution.ac_retry_attempts", 2, _at_least(0), "RETRIES",
        "Further attempts at a criterion that failed.",
    )  # fmt: skip
    attempt_timeout: int = _setting(
        "execution.attempt_timeout_seconds", 3600, _at_least(1), "ATTEMPT_TIMEOUT",
        "Seconds that one attempt may take.",
    )  # fmt: skip
    check_timeout: int = _setting(
        "execution.verify_command_timeout_seconds", 600, _at_least(1), "CHECK_TIMEOUT",
        "Seconds that one check may take.",
    )  # fmt: skip
    idle_timeout: int = _setting(
        "execution.idle_timeout_seconds", 900, _at_least(1), "IDLE_TIMEOUT",
        "Seconds that an agent may print nothing and compute nothing.",
    )  # fmt: skip
    setup: str | None = _setting(
        "execution.setup_command", None, _text, "SETUP",
        "Installs a copy's dependencies, or `none`. Unset: yours are borrowed.",
    )  # fmt: skip
    commit_policy: str = _setting(
        "execution.commit_policy", "final_only", _one_of("final_only", "ac_checkpoint", "none"),
        "COMMIT_POLICY",
        "Commits on a run's branch: final_only (one), ac_checkpoint (one for each criterion) "
        "or none (no branch).",
    )  # fmt: skip
    keep_tests: bool = _setting(
        "execution.keep_tests", True, _switch, "KEEP_TESTS",
        "Deliver the tests that a model wrote, and that passed, with the work.",
    )  # fmt: skip
    keep_seed: bool = _setting(
        "execution.auto_keep_seed", True, _switch, "KEEP_SEED",
        "Deliver the Seed of `ooo auto` with the work, under `.ouroboros/seeds/`.",
    )  # fmt: skip
    worktree_policy: str = _setting(
        "execution.auto_worktree_policy", "auto", _one_of("auto", "always", "current", "none"),
        "AUTO_WORKTREE_POLICY",
        "Where the agent of `ooo auto` works. auto, always: in a copy. current, none: in place.",
    )  # fmt: skip
    confine: bool = _setting(
        "execution.confine", True, _switch, "CONFINE",
        "Confine agents, setup and checks to their copy. False runs them with all of your rights.",
    )  # fmt: skip
    allow_read: str | None = _setting(
        "execution.allow_read", None, _full_paths, "ALLOW_READ",
        "Paths that agents, setup and checks may read although the sandbox hides them, as A:B.",
    )  # fmt: skip
    allow_write: str | None = _setting(
        "execution.allow_write", None, _full_paths, "ALLOW_WRITE",
        "Paths and sockets outside the copy that agents, setup and checks may write to, as A:B.",
    )  # fmt: skip
    max_decomposition_depth: int | None = _setting(
        "orchestrator.max_decomposition_depth", None, _at_least(0), "MAX_DECOMPOSITION_DEPTH",
        "How many levels deep a criterion may be split. Unset: as the Seed says, else 2.",
    )  # fmt: skip
    max_cost: float = _setting(
        "budget.max_cost_usd", 50.0, _amount, "MAX_COST",
        "Dollars that a run may spend, as far as its agent reports them.",
    )  # fmt: skip
    max_tokens: int = _setting(
        "budget.max_tokens", 100_000_000, _at_least(0), "MAX_TOKENS",
        "Tokens that a run may spend, cached ones included.",
    )  # fmt: skip
    max_calls: int = _setting(
        "budget.max_calls", 1000, _at_least(0), "MAX_CALLS",
        "Calls to the agent and the model that a run may make.",
    )  # fmt: skip
    timeout: int = _setting(
        "budget.timeout_seconds", 12 * 3600, _at_least(1), "TIMEOUT",
        "Seconds until a run pauses. A resume starts the clock anew.",
    )  # fmt: skip
    outage_patience: int = _setting(
        "budget.outage_patience_seconds", 30, _at_least(0), "OUTAGE_PATIENCE",
        "Seconds for which a provider that is down is tried again, before a pause.",
    )  # fmt: skip
    frugal_model: str | None = _setting(
        "economics.frugal_model", None, _text, "FRUGAL_MODEL",
        "The agent's model for simple work.",
    )  # fmt: skip
    standard_model: str | None = _setting(
        "economics.standard_model", None, _text, "STANDARD_MODEL",
        "The agent's model for ordinary work.",
    )  # fmt: skip
    frontier_model: str | None = _setting(
        "economics.frontier_model", None, _text, "FRONTIER_MODEL",
        "The agent's model for hard work.",
    )  # fmt: skip
    model_tier: str | None = _setting(
        "economics.model_tier", None, _one_of("frugal", "standard", "frontier"), "MODEL_TIER",
        "The tier of every attempt: frugal, standard or frontier. Unset: chosen for each.",
    )  # fmt: skip
    standard_complexity: float = _setting(
        "economics.standard_complexity", 0.4, _share, "STANDARD_COMPLEXITY",
        "Work of at least this complexity gets the standard model.",
    )  # fmt: skip
    frontier_complexity: float = _setting(
        "economics.frontier_complexity", 0.7, _share, "FRONTIER_COMPLEXITY",
        "Work of at least this complexity gets the frontier model, and is studied first.",
    )  # fmt: skip
    escalation_threshold: int = _setting(
        "economics.escalation_threshold", 2, _at_least(1), "ESCALATION_THRESHOLD",
        "Failures of a criterion that move it one tier up.",
    )  # fmt: skip
    downgrade_success_streak: int = _setting(
        "economics.downgrade_success_streak", 5, _at_least(1), "DOWNGRADE_SUCCESS_STREAK",
        "Successes in a row that move new work one tier down.",
    )  # fmt: skip
    similarity_threshold: float = _setting(
        "economics.similarity_threshold", 0.8, _share, "SIMILARITY_THRESHOLD",
        "Two criteria that share this fraction of their words get the same tier.",
    )  # fmt: skip
    stagnation_enabled: bool = _setting(
        "resilience.stagnation_enabled", True, _switch, "STAGNATION_ENABLED",
        "Stop retrying a criterion when the retries make no progress.",
    )  # fmt: skip
    lateral_thinking_enabled: bool = _setting(
        "resilience.lateral_thinking_enabled", True, _switch, "LATERAL_THINKING_ENABLED",
        "Before stopping such retries, try once more with a lateral persona.",
    )  # fmt: skip
    stagnation_window: int = _setting(
        "resilience.stagnation_window", 3, _at_least(2), "STAGNATION_WINDOW",
        "Failures in a row that are compared to tell whether retries make progress.",
    )  # fmt: skip
    stagnation_gain: float = _setting(
        "resilience.stagnation_gain", 0.01, _share, "STAGNATION_GAIN",
        "The smallest change of a judge's score that counts as progress.",
    )  # fmt: skip
    stage1_enabled: bool = _setting(
        "evaluation.stage1_enabled", True, _switch, "STAGE1_ENABLED",
        "Run the commands of `.ouroboros/mechanical.toml`.",
    )  # fmt: skip
    stage2_enabled: bool = _setting(
        "evaluation.stage2_enabled", True, _switch, "STAGE2_ENABLED",
        "Ask a judge. False is `--no-qa` for every run.",
    )  # fmt: skip
    stage3_enabled: bool = _setting(
        "evaluation.stage3_enabled", True, _switch, "STAGE3_ENABLED",
        "Ask for a consensus of several votes when a judgement is in doubt.",
    )  # fmt: skip
    satisfaction_threshold: float = _setting(
        "evaluation.satisfaction_threshold", 0.8, _share, "SATISFACTION_THRESHOLD",
        "The lowest score that is an approval.",
    )  # fmt: skip
    uncertainty_threshold: float = _setting(
        "evaluation.uncertainty_threshold", 0.3, _share, "UNCERTAINTY_THRESHOLD",
        "The judge's uncertainty above which a consensus is sought.",
    )  # fmt: skip
    reward_hacking_threshold: float = _setting(
        "evaluation.reward_hacking_threshold", 0.7, _share, "REWARD_HACKING_THRESHOLD",
        "An approval does not count if the judge rates the risk of a gamed check this high.",
    )  # fmt: skip
    judge_part_size: int = _setting(
        "evaluation.part_characters", 150_000, _at_least(1000), "JUDGE_PART_SIZE",
        "Characters of work that a judge is shown at once. More is read in up to 12 parts.",
    )  # fmt: skip
    drift_threshold: float = _setting(
        "drift.warning_threshold", 0.3, _share, "DRIFT_THRESHOLD",
        "The drift from the goal above which a consensus is sought.",
    )  # fmt: skip
    consensus_models: str | None = _setting(
        "consensus.models", None, _runtime_or_model, "CONSENSUS_MODELS",
        "Voters, as BACKEND or BACKEND:MODEL with commas between. Unset: one model in three roles.",
    )  # fmt: skip
    consensus_threshold: float = _setting(
        "consensus.threshold", 0.66, _share, "CONSENSUS_THRESHOLD",
        "The share of votes that approves.",
    )  # fmt: skip
    consensus_min_votes: int = _setting(
        "consensus.min_votes", 2, _at_least(1), "CONSENSUS_MIN_VOTES",
        "The fewest usable votes that decide anything.",
    )  # fmt: skip
    ambiguity_threshold: float = _setting(
        "clarification.ambiguity_threshold", 0.2, _share, "AMBIGUITY_THRESHOLD",
        "The highest ambiguity at which an interview may become a Seed.",
    )  # fmt: skip
    max_interview_rounds: int = _setting(
        "clarification.max_interview_rounds", 10, _at_least(1), "MAX_INTERVIEW_ROUNDS",
        "Rounds of questions in one interview.",
    )  # fmt: skip
    max_generations: int = _setting(
        "ralph.max_generations", 10, _at_least(1), "MAX_GENERATIONS",
        "Generations in one loop of `ralph`.",
    )  # fmt: skip
    generation_timeout: int = _setting(
        "ralph.generation_timeout_seconds", 1800, _at_least(1), "GENERATION_TIMEOUT",
        "Seconds that one generation of `ralph` may take.",
    )  # fmt: skip
    oscillation_window: int = _setting(
        "ralph.oscillation_window", 3, _at_least(2), "OSCILLATION_WINDOW",
        "The loop stops after this many generations in a row fail in the same way.",
    )  # fmt: skip
    regression_window: int = _setting(
        "ralph.regression_window", 3, _at_least(2), "REGRESSION_WINDOW",
        "The loop stops after this many generations in a row with falling scores.",
    )  # fmt: skip
    auto_generations: int = _setting(
        "execution.auto_evolve_max_generations", 3, _at_least(1), "AUTO_GENERATIONS",
        "Generations that `auto` makes, its first run included.",
    )  # fmt: skip
    llm_backend: str | None = _setting(
        "llm.backend", None, _runtime_or_model, "LLM_BACKEND",
        "Who interviews and judges. Unset: the agent CLI, without its tools.",
    )  # fmt: skip
    model: str | None = _setting(
        "llm.model", None, _text, "MODEL",
        "The model that interviews and judges. Backend `openai` needs it.",
    )  # fmt: skip
    interview_model: str | None = _setting(
        "clarification.default_model", None, _runtime_or_model,
        "INTERVIEW_MODEL CLARIFICATION_MODEL",
        "Who interviews and writes Seeds: MODEL, BACKEND or BACKEND:MODEL.",
    )  # fmt: skip
    planning_model: str | None = _setting(
        "llm.dependency_analysis_model", None, _runtime_or_model,
        "PLANNING_MODEL DEPENDENCY_ANALYSIS_MODEL",
        "Who plans a run and writes its checks, in the same form.",
    )  # fmt: skip
    judge_model: str | None = _setting(
        "evaluation.semantic_model", None, _runtime_or_model, "JUDGE_MODEL SEMANTIC_MODEL",
        "Who judges criteria and measures drift, in the same form.",
    )  # fmt: skip
    qa_model: str | None = _setting(
        "llm.qa_model", None, _runtime_or_model, "QA_MODEL",
        "Who answers `qa`, in the same form.",
    )  # fmt: skip
    reflect_model: str | None = _setting(
        "resilience.reflect_model", None, _runtime_or_model, "REFLECT_MODEL",
        "Who evolves Seeds and advises in `unstuck`, in the same form.",
    )  # fmt: skip
    model_timeout: int = _setting(
        "llm.timeout_seconds", 600, _at_least(1), "MODEL_TIMEOUT",
        "Seconds that one question to the model may take.",
    )  # fmt: skip
    mcp_patience: int = _setting(
        "mcp.patience_seconds", 20, _at_least(0), "MCP_PATIENCE",
        "Seconds that an MCP tool call waits for its work before it returns a job instead.",
    )  # fmt: skip
    store: str | None = _setting(
        "store.url", None, _store_url, "STORE",
        "A PostgreSQL database to keep history in, as a URL. Unset: `events.db` in the home.",
    )  # fmt: skip
    store_patience: int = _setting(
        "store.patience_seconds", 900, _at_least(0), "STORE_PATIENCE",
        "Seconds that a command waits for a PostgreSQL that it has lost, before it stops.",
    )  # fmt: skip
    lease_seconds: int = _setting(
        "store.lease_seconds", 30, _at_least(1), "LEASE_SECONDS",
        "Seconds of silence after which another machine may take over a run of this one.",
    )  # fmt: skip
    temporal: str | None = _setting(
        "temporal.address", None, _server_address, "TEMPORAL TEMPORAL_ADDRESS",
        "The Temporal server whose workers do attempts and checks. Unset or none: this machine.",
    )  # fmt: skip
    work_remote: str | None = _setting(
        "temporal.work_remote", None, _git_remote, "WORK_REMOTE",
        "The git URL or folder through which commits travel, to workers and for a take-over.",
    )  # fmt: skip
    temporal_namespace: str = _setting(
        "temporal.namespace", "default", _name, "TEMPORAL_NAMESPACE",
        "The namespace on that server.",
    )  # fmt: skip
    temporal_queue: str = _setting(
        "temporal.queue", "ouroboros", _name, "TEMPORAL_QUEUE",
        "A run's steps go to the workers that have the same name here.",
    )  # fmt: skip
    temporal_tls: bool | None = _setting(
        "temporal.tls", None, _switch, "TEMPORAL_TLS",
        "Use TLS. Unset: if OUROBOROS_TEMPORAL_API_KEY or one of the next three is set.",
    )  # fmt: skip
    temporal_tls_ca: str | None = _setting(
        "temporal.tls_ca", None, _full_path, "TEMPORAL_TLS_CA",
        "The PEM file of the authority that signed the server's certificate. Unset: the system's.",
    )  # fmt: skip
    temporal_tls_cert: str | None = _setting(
        "temporal.tls_cert", None, _full_path, "TEMPORAL_TLS_CERT",
        "The PEM file of this machine's certificate, for mutual TLS.",
    )  # fmt: skip
    temporal_tls_key: str | None = _setting(
        "temporal.tls_key", None, _full_path, "TEMPORAL_TLS_KEY",
        "The PEM file of that certificate's private key.",
    )  # fmt: skip
    worker_timeout: int = _setting(
        "temporal.worker_timeout_seconds", 20, _at_least(3), "WORKER_TIMEOUT",
        "Seconds without a sign of life, after which a worker's step is done again.",
    )  # fmt: skip
    require_known_publishers: bool = _setting(
        "plugins.require_known_publishers", False, _switch, "REQUIRE_KNOWN_PUBLISHERS",
        "Install only plugins signed by a publisher whom you added with `plugin publisher add`.",
    )  # fmt: skip
    sigstore_trust: str | None = _setting(
        "plugins.sigstore_trust", None, _full_path, "SIGSTORE_TRUST",
        "The trust configuration or root of a Sigstore instance. Unset: the public one.",
    )  # fmt: skip

    @property
    def auto_works_in_place(self) -> bool:
        return self.worktree_policy in ("current", "none")

    @property
    def uses_workers(self) -> bool:
        return self.temporal not in (None, "none")

    def with_flags(self, **flags: Value) -> "Settings":
        """These settings under the flags that were given. None stands for an absent flag."""
        return replace(self, **{name: value for name, value in flags.items() if value is not None})


SETTINGS: Mapping[str, Setting] = {each.name: each.metadata["setting"] for each in fields(Settings)}


def upgraded(name: str, stored: T) -> T | str:
    """A setting's value as an earlier release stored it, in the spelling that is taken today."""
    names_a_runtime = name in SETTINGS and SETTINGS[name].parse is _runtime_or_model
    return _with_current_names(stored) if names_a_runtime and isinstance(stored, str) else stored
