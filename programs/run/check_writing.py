"""Has the model write checks for criteria in prose. Each must be seen to fail before the work."""

import ast
from collections.abc import Collection, Mapping, Sequence

from ...kernel.evaluation.checks import path_problem
from ...kernel.evaluation.drafted_checks import syntax_error, untold
from ...kernel.evaluation.verdicts import Baseline
from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import Answer, Model, NoUsableAnswer
from ...kernel.seed.model import Check, CheckFile
from ...kernel.text import one_line
from ...kernel.tree.nodes import Node
from .workbench import Workbench
from .written_checks import Written, record_written

AT_ONCE = 8
ROUNDS = 2


class DraftFile(Answer):
    path: str
    content: str


class CheckDraft(Answer):
    criterion: str
    interface: str
    command: str | None
    output_assertion: str | None
    files: list[DraftFile]

    def written(self) -> Written:
        files = tuple(CheckFile(path=file.path, content=file.content) for file in self.files)
        assertion = (self.output_assertion or "").strip() or None
        check = Check(command=self.command, assertion=assertion, files=files)
        return Written(check=check, source="model", interface=self.interface)


class CheckDrafts(Answer):
    checks: list[CheckDraft]


class BrokenCheck(Answer):
    criterion: str
    problem: str


class BrokenChecks(Answer):
    broken: list[BrokenCheck]


async def give_checks(bench: Workbench, nodes: Sequence[Node]) -> None:
    """Record a baseline for each, with a written check where one can be had."""
    wanting: list[Node] = []
    for node in nodes:
        if await _recall(bench, node):
            continue
        baseline = await bench.evaluator.baseline(node)
        if bench.model and not baseline.approval and not node.criterion.verify_exemption_reason:
            wanting.append(node)
        else:
            await bench.journal.record("criterion.baselined", criterion=node.id, baseline=baseline)
    for start in range(0, len(wanting), AT_ONCE):
        assert bench.model
        await _write(bench, wanting[start : start + AT_ONCE], bench.meter.metered(bench.model))


async def _recall(bench: Workbench, node: Node) -> bool:
    """Reuse an earlier run's check, if it still fails or is known to have failed."""
    record = await bench.evaluator.memory.written_check(node.criterion)
    if not record or not (written := Written.model_validate(record)).check:
        return False
    baseline = await bench.evaluator.baseline(node.but(check=written.check))
    if is_usable := baseline.outcome == "failed" or baseline.proof is not None:
        await record_written(bench, node, written, baseline)
    return is_usable


async def _write(bench: Workbench, nodes: Sequence[Node], model: Model) -> None:
    open_nodes = {node.id: node for node in nodes}
    drafts: dict[str, CheckDraft] = {}
    problems: dict[str, str] = {}
    try:
        for _ in range(ROUNDS):
            bench.board.activity(open_nodes, "writing a check")
            drafts = await _draft(bench, open_nodes, drafts, problems, model)
            problems = await _problems(bench, open_nodes, drafts, model)
            for id in open_nodes.keys() - problems.keys():
                node, draft = open_nodes.pop(id), drafts[id]
                if draft.command:
                    await record_written(bench, node, draft.written(), Baseline(outcome="failed"))
                else:
                    await _leave_to_judge(bench, node, "")
            if not open_nodes:
                return
    except NoUsableAnswer as error:
        problems = dict.fromkeys(open_nodes, f"could not be had: {error.message}")
    for id, node in open_nodes.items():
        await _leave_to_judge(bench, node, f"A written check {one_line(problems[id], 300)}")


async def _leave_to_judge(bench: Workbench, node: Node, note: str) -> None:
    written = Written(check=None, source="model", note=note)
    await record_written(bench, node, written, Baseline(outcome="no_check"))


async def _draft(
    bench: Workbench,
    nodes: Mapping[str, Node],
    earlier: Mapping[str, CheckDraft],
    problems: Mapping[str, str],
    model: Model,
) -> dict[str, CheckDraft]:
    prompt = render_prompt(
        __file__,
        "write_checks",
        seed=bench.run.seed,
        nodes=nodes.values(),
        others=[node for node in bench.run.tree.nodes.values() if node.id not in nodes],
        survey=await bench.survey(bench.run.base, list(nodes.values())),
        earlier=earlier,
        problems=problems,
    )
    drafts = (await model.ask(prompt, CheckDrafts)).checks
    return {draft.criterion: draft for draft in drafts if draft.criterion in nodes}


async def _problems(
    bench: Workbench, nodes: Mapping[str, Node], drafts: Mapping[str, CheckDraft], model: Model
) -> dict[str, str]:
    """By criterion. Only a model can tell a check that fails from one that is broken."""
    run = bench.run
    files = await bench.evaluator.trees.files(run.base)
    problems = {id: "was not given." for id in nodes if id not in drafts}
    failures: dict[str, str] = {}
    for id, draft in drafts.items():
        check = draft.written().check
        if not draft.command or check is None:
            continue
        told = [run.seed.goal, *run.seed.constraints, nodes[id].criterion.description]
        if problem := await _fault_in_text(check, "\n".join([*told, draft.interface]), files):
            problems[id] = problem
            continue
        result = await bench.evaluator.check(check, run.base)
        if result.outcome == "failed":
            failures[id] = f"{result.problem}\n{result.output}"
        elif result.outcome == "held":
            problems[id] = "held before any work, and so could prove nothing."
        else:
            problems[id] = f"gave no result: {result.problem}."
    if failures:
        values = {"seed": run.seed, "nodes": nodes, "drafts": drafts, "failures": failures}
        answer = await model.ask(render_prompt(__file__, "broken_checks", **values), BrokenChecks)
        broken = (each for each in answer.broken if each.criterion in failures)
        problems |= {each.criterion: f"was itself broken: {each.problem}" for each in broken}
    return problems


async def _fault_in_text(check: Check, brief: str, files: Collection[str]) -> str:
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
