"""A receipt's content: an in-toto statement. rfcs/seed-and-receipt.md is its contract."""

import hashlib
import json
from typing import Literal

from pydantic import Field, JsonValue

from .... import __version__
from ....kernel.evaluation.tests import Tally
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import Judgement
from ....kernel.frozen import Frozen
from ....kernel.redaction import redact_data, redact_text
from ....kernel.runtimes.usage import Usage
from ....kernel.seed.model import Check, Seed
from ....kernel.tree.nodes import Node
from ....kernel.tree.report import NodeReport, report_run
from ....kernel.tree.run import Run
from ....kernel.workspace.branches import head_under
from ....kernel.workspace.changes import ABSENT
from .masking import mask_secrets

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:ouroboros-os:receipt:v1"

JsonObject = dict[str, JsonValue]


class CriterionRecord(Frozen):
    """The result of one criterion, or of one of the project's own commands."""

    id: str
    description: str
    status: str
    evidence: str
    check: Check | None
    check_source: Literal["seed", "model", "user", "project"]
    before: str | None
    after: str | None
    """The check's outcome before and after the work: held, failed or undecided."""
    judgement: Judgement | None
    rests_on: tuple[str, ...]
    """If one of these files changes, the check alone no longer shows that the criterion is met."""
    attempts: int
    usage: Usage
    tests: Tally | None = None
    doubt: str = ""
    """Why the check alone proved nothing."""
    is_detected: bool = False


class Predicate(Frozen):
    ouroboros_version: str
    run_id: str
    status: str
    runtime: str
    started_at: str
    seed_digest: dict[Literal["sha256"], str] = Field(min_length=1)
    seed: JsonObject
    """Kept as JSON, because `seed_digest` is of exactly this, whichever release wrote it."""
    setup: str | None
    criteria: tuple[CriterionRecord, ...] = Field(min_length=1)
    usage: Usage
    files: tuple[tuple[str, str, str], ...]
    """Each file's path, git mode and blob. They only name what differs from the subject's tree."""
    files_before: tuple[tuple[str, str, str], ...] | None = None
    """The same of each file that the work changed, as it was. Release 0.1.0 left this out."""
    untracked: tuple[str, ...] = ()
    """The author's files that neither git nor the work knew. A clone lacks them."""


class Subject(Frozen):
    name: str
    digest: dict[Literal["gitTree"], str] = Field(min_length=1)


class Statement(Frozen):
    subject: tuple[Subject]
    predicate: Predicate

    def document(self) -> JsonObject:
        return {"_type": STATEMENT_TYPE, "predicateType": PREDICATE_TYPE, **self.to_json()}


def seed_document(seed: Seed) -> JsonObject:
    """Without defaults, so that a key added by a later release leaves the digest as it is."""
    return seed.model_dump(mode="json", exclude_defaults=True)


def digest_of(document: JsonObject) -> str:
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


async def statement_of(run: Run, trees: Trees) -> Statement:
    report, seed = report_run(run), mask_secrets(seed_document(run.seed), run.id)
    files = await trees.repository.files(run.head, run.project.prefix)
    prefix, repository = run.project.prefix, trees.repository
    work = {
        each.path.removeprefix(prefix): each.old
        for each in await repository.changes(run.base, run.head)
    }
    predicate = Predicate(
        ouroboros_version=__version__,
        run_id=run.id,
        status=run.status,
        runtime=run.options.runtime,
        started_at=run.started_at,
        seed_digest={"sha256": digest_of(seed)},
        seed=seed,
        setup=mask_secrets(run.setup, run.id),
        criteria=tuple(
            [await _outcome(run.tree.nodes[each.id], each, run, trees) for each in report.nodes]
        ),
        usage=run.usage,
        files=tuple((path, entry.mode, entry.blob) for path, entry in files.items()),
        files_before=tuple((path, entry.mode, entry.blob) for path, entry in work.items()),
        untracked=tuple(path for path in await _untracked(run, trees) if path not in work),
    )
    tree = await trees.repository.tree_of(files)
    subject = Subject(name=run.project.folder.name, digest={"gitTree": tree})
    return Statement(subject=(subject,), predicate=predicate)


async def _untracked(run: Run, trees: Trees) -> list[str]:
    if not run.project.git_dir or not (head := await head_under(trees.repository, run.base)):
        return []
    changes, prefix = await trees.repository.changes(head, run.base), run.project.prefix
    added = (change.path for change in changes if change.old.mode == ABSENT)
    return [path.removeprefix(prefix) for path in added if path.startswith(prefix)]


async def _outcome(node: Node, report: NodeReport, run: Run, trees: Trees) -> CriterionRecord:
    verdict, baseline = node.verdict, node.baseline
    judgement = verdict.judgement if verdict else None
    rests_on = await trees.check_files(node.check, run.head) if node.check else []
    check_proves = baseline and (baseline.outcome == "failed" or baseline.proof)
    if verdict and judgement and (verdict.weakness or verdict.doubt or not check_proves):
        rests_on += judgement.files
    return CriterionRecord(
        id=node.id,
        description=redact_text(node.criterion.description),
        status=report.status,
        evidence=redact_text(report.evidence),
        check=_masked_check(node, run.id),
        check_source=node.source,
        before=baseline.outcome if baseline and node.check else None,
        after=verdict.check if verdict else None,
        judgement=judgement and _redacted(judgement),
        rests_on=tuple(sorted(set(rests_on))),
        attempts=node.attempts,
        usage=node.usage,
        tests=verdict.tests and Tally.model_validate(redact_data(verdict.tests.to_json()))
        if verdict
        else None,
        doubt=redact_text(verdict.doubt) if verdict else "",
        is_detected=node.is_detected,
    )


def _masked_check(node: Node, run_id: str) -> Check | None:
    """A model never sees a secret, so a check that a model wrote holds none and stays as it is."""
    if node.check is None or node.source == "model":
        return node.check
    return Check.model_validate(mask_secrets(node.check.to_json(), run_id))


def _redacted(judgement: Judgement) -> Judgement:
    votes = tuple(vote.but(reason=redact_text(vote.reason)) for vote in judgement.votes)
    return judgement.but(reason=redact_text(judgement.reason), votes=votes)
