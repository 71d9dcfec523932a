"""Has the model write checks for criteria in prose. Each must be seen to fail before the work."""

import ast
from collections.abc import Collection, Mapping

from pydantic import Field

from ....kernel.evaluation.checks import path_problem
from ....kernel.evaluation.comparison import baseline_of
from ....kernel.evaluation.drafted_checks import syntax_error, untold
from ....kernel.evaluation.verdicts import WrittenCheck
from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Model, NoUsableAnswer
from ....kernel.seed.model import Check, CheckFile
from ....kernel.tree.nodes import RejectedCheck
from ...survey.asking import EVERY_KEY_ASKED, Informed, ask_about
from .contract import WriteChecksResult, WriteChecksStep
from .worker import Worker


class DraftFile(Answer):
    path: str
    content: str


class CheckDraft(Answer):
    model_config = EVERY_KEY_ASKED

    criterion: str
    is_met: bool = Field(default_factory=bool)
    interface: str
    command: str | None
    output_assertion: str | None
    files: list[DraftFile]

    def written(self) -> WrittenCheck:
        if not self.command:
            return WrittenCheck(check=None, source="model", seems_met=self.is_met)
        files = tuple(CheckFile(path=file.path, content=file.content) for file in self.files)
        assertion = (self.output_assertion or "").strip() or None
        check = Check(command=self.command, assertion=assertion, files=files)
        return WrittenCheck(check=check, source="model", interface=self.interface)


class CheckDrafts(Informed):
    checks: list[CheckDraft]


class BrokenCheck(Answer):
    criterion: str
    problem: str


class BrokenChecks(Answer):
    broken: list[BrokenCheck]


async def write_checks(step: WriteChecksStep, worker: Worker, model: Model) -> WriteChecksResult:
    try:
        drafts = await _draft(step, worker, model)
        problems = await _problems(step, drafts, worker, model)
    except NoUsableAnswer as error:
        return WriteChecksResult(checks={}, failure=error.message)
    checks: dict[str, WrittenCheck | RejectedCheck] = {}
    for id in step.criteria:
        if id not in drafts:
            checks[id] = RejectedCheck(draft="", problem="was not given.")
        elif id in problems:
            checks[id] = RejectedCheck(draft=drafts[id].model_dump_json(), problem=problems[id])
        else:
            checks[id] = drafts[id].written()
    return WriteChecksResult(checks=checks)


async def _draft(step: WriteChecksStep, worker: Worker, model: Model) -> dict[str, CheckDraft]:
    descriptions = [node.criterion.description for node in step.nodes]
    prompt = render_prompt(
        __file__, "write_checks", seed=step.seed, nodes=step.nodes, others=step.others
    )
    words = [step.seed.goal, *descriptions]
    async with worker.surveying(worker.base, words, step.hidden) as survey:
        drafts = (await ask_about(survey, model, prompt, CheckDrafts)).checks
    return {draft.criterion: draft for draft in drafts if draft.criterion in step.criteria}


async def _problems(
    step: WriteChecksStep, drafts: Mapping[str, CheckDraft], worker: Worker, model: Model
) -> dict[str, str]:
    """By criterion. Only a model can tell a check that fails from one that is broken."""
    seed, nodes = step.seed, {node.id: node for node in step.nodes}
    files = await worker.trees.files(worker.base)
    problems: dict[str, str] = {}
    failures: dict[str, str] = {}
    for id, draft in drafts.items():
        if (check := draft.written().check) is None:
            continue
        told = [seed.goal, *seed.constraints, nodes[id].criterion.description, draft.interface]
        if problem := await fault_in_text(check, "\n".join(told), files):
            problems[id] = problem
            continue
        result = await worker.checker.baseline(check, worker.base)
        outcome = baseline_of(nodes[id].but(check=check), result).outcome
        if result.is_flaky:
            problems[id] = "both failed and held on the same files."
        elif outcome == "failed" and not result.timed_out:
            failures[id] = f"{result.problem}\n{result.output}"
        elif outcome == "held":
            problems[id] = "held before any work, and so could prove nothing."
        else:
            problems[id] = f"gave no result: {result.problem}."
    if failures:
        values = {"seed": seed, "nodes": nodes, "drafts": drafts, "failures": failures}
        answer = await model.ask(render_prompt(__file__, "broken_checks", **values), BrokenChecks)
        broken = (each for each in answer.broken if each.criterion in failures)
        problems |= {each.criterion: f"was itself broken: {each.problem}" for each in broken}
    return problems


async def fault_in_text(check: Check, brief: str, files: Collection[str]) -> str:
    assert check.command
    if "\0" in check.command:
        return "held a NUL character."
    if error := await syntax_error(check.command):
        return f"could not be parsed by bash: {error}"
    for file in check.files:
        if problem := path_problem(file.path, files) or _python_error(file):
            return problem
    return " ".join(untold(check, brief, files))


def _python_error(file: CheckFile) -> str:
    try:
        if file.path.endswith(".py"):
            ast.parse(file.content, file.path)
    except (SyntaxError, ValueError) as error:
        return f"had a file that Python cannot parse: {error}"
    return ""
