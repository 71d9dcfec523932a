"""`ooo receipt`."""

import json
import os

from pydantic import JsonValue

from ....kernel import keys
from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, EXIT_OK, Refused
from ....kernel.evaluation.mechanical import read_mechanical
from ....kernel.evaluation.trees import Trees
from ....kernel.files import given_path, write_atomically
from ....kernel.redaction import Verbatim
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.seed.files import load_seed
from ....kernel.text import listed, one_line
from ....kernel.tree.records import RUNS
from ....kernel.tree.report import observe_run
from ....kernel.workspace.project import Project, locate_project
from ..delivery.finding import find_run
from ..delivery.storage import work_of
from ..summary import verdict_lines
from .envelope import open_receipt, sign_receipt
from .masking import has_masked_secret, map_strings, restore_secrets
from .statement import JsonObject, Predicate, digest_of, seed_document, statement_of
from .verifying import Examination, contradictions, examine, reassess


async def write(
    context: Context, *, run: str | None, output: str | None, key: str | None
) -> Result:
    state = await observe_run(context.store, await find_run(context, run or "latest"))
    if state.status in ("running", "paused"):
        raise Refused(f"{state.id} is {state.status}. A receipt is for a run that has ended.")
    if state.status != "completed":
        context.user.tell(f"Warning: {state.id} is {state.status}, so its receipt will not verify.")
    statement = await statement_of(state, Trees(work_of(context.home, state), state.project))
    document = statement.document()
    if key:
        private = keys.load_private(
            given_path(context.cwd, key), lambda: os.environ.get(keys.PASSPHRASE, "")
        )
        document = sign_receipt(statement, private)
    text = json.dumps(document, indent=1)
    if output is None:
        # Its secrets are masked already. Redacting it again could break its digests and checks.
        return Result(map_strings(document, Verbatim), Verbatim(text))
    path = given_path(context.cwd, output)
    write_atomically(path, f"{text}\n".encode(), 0o666)
    data = {"session_id": state.id, "path": str(path), "signed": bool(key)}
    return Result(data, f"Wrote {path}{', signed' if key else ''}.")


async def verify(
    context: Context,
    *,
    file: str,
    key: str | None,
    seed: str | None,
    allow_changes: bool,
    project_dir: str | None,
    setup: str | None,
    dry_run: bool,
) -> Result:
    path = given_path(context.cwd, file).resolve()
    statement, signer = open_receipt(path)
    receipt = statement.predicate
    if key and signer != keys.load_public(given_path(context.cwd, key)):
        state = f"signed by another key, {keys.fingerprint(signer)}" if signer else "not signed"
        raise Refused(f"{file} is {state}. Nothing was run.")
    if faults := list(contradictions(receipt)):
        raise Refused(f"{file} contradicts itself: {one_line(faults[0])}. Nothing was run.")
    given = seed_document(load_seed(given_path(context.cwd, seed)).seed) if seed else None
    if given and digest_of(restore_secrets(receipt.seed, receipt.run_id, [given])) != digest_of(
        given
    ):
        raise Refused(f"{file} is for another Seed than {seed}. Nothing was run.")
    setup = setup or context.settings.setup
    if dry_run:
        return _listing(receipt, setup or receipt.setup)
    project = await locate_project(given_path(context.cwd, project_dir or ""), context.home)
    receipt = await _with_secrets(
        context, receipt.but(setup=setup or receipt.setup), given, project
    )
    statement, setup = statement.but(predicate=receipt), receipt.setup
    timeout = context.settings.check_timeout
    findings = await examine(context, statement, project, path, setup, timeout)
    fingerprint = signer and keys.fingerprint(signer)
    if fingerprint and not key:
        context.user.tell(f"Signed by {fingerprint}. Pass --key to insist on a signer.")
    if not fingerprint:
        context.user.tell("It is not signed, so nothing shows who wrote it.")
    if not findings.has_base:
        context.user.tell(
            "The files from before the work are not here, "
            "so how each check stood then rests on the receipt's word."
        )
    return _verdict(receipt, findings, fingerprint, allow_changes)


async def _with_secrets(
    context: Context, receipt: Predicate, seed: JsonObject | None, project: Project
) -> Predicate:
    """Finds them in the given Seed, the project's commands and secret files, or the stored run."""
    if not has_masked_secret(receipt.to_json()):
        return receipt
    learn_project_secrets(project.root)
    sources: list[JsonValue] = [seed, read_mechanical(project.folder).to_json()]
    if receipt.run_id in await RUNS.ids(context.store):
        sources.append((await RUNS.load(context.store, receipt.run_id)).to_json())
    receipt = Predicate.model_validate(restore_secrets(receipt.to_json(), receipt.run_id, sources))
    checks: list[JsonValue] = [each.check.to_json() for each in receipt.criteria if each.check]
    if has_masked_secret([receipt.setup, *checks]):
        raise Refused(
            "A secret was taken out of this receipt's commands. Nothing was run.",
            "Give the run's Seed with --seed, and its setup with --setup if that held one.",
        )
    return receipt


def _listing(receipt: Predicate, setup: str | None) -> Result:
    checks = {each.id: each.check for each in receipt.criteria if each.check}
    details = [f"setup: {setup or 'as detected'}"]
    for id, check in checks.items():
        details += [f"{id} {line}" for line in check.describe()]
        details += [f"{id} adds {each.path}:\n{each.content}" for each in check.files]
    lines = [detail.replace("\n", "\n    | ") for detail in details]
    listed_checks: JsonObject = {id: check.to_json() for id, check in checks.items()}
    data: JsonObject = {"dry_run": True, "setup": setup, "checks": listed_checks}
    # Not redacted, because a harmful command could hide by looking like a secret.
    return Result(map_strings(data, Verbatim), Verbatim("\n".join([*lines, "Nothing was run."])))


def _verdict(
    receipt: Predicate, findings: Examination, signer: str | None, allow_changes: bool
) -> Result:
    criteria = reassess(receipt, findings)
    problems = [] if receipt.status == "completed" else [f"the run is {receipt.status}"]
    if not findings.same_tree and not (allow_changes and findings.changed):
        problems.append(
            f"the folder differs from its tree in {listed(findings.changed) or 'digest'}"
        )
    if unmet := [each.id for each in criteria if not each.is_met]:
        problems.append(f"{listed(unmet)} did not pass")
    data = {
        "holds": not problems,
        "session_id": receipt.run_id,
        "signed_by": signer,
        "same_tree": findings.same_tree,
        "changed_files": findings.changed,
        "criteria": [each.to_json() for each in criteria],
    }
    outcome = f"does not hold: {'; '.join(problems)}" if problems else "holds"
    summary = one_line(f"The receipt of {receipt.run_id} {outcome}.")
    text = "\n".join([*verdict_lines(criteria), "", summary])
    return Result(data, text, EXIT_NOT_PASSED if problems else EXIT_OK)
