"""An interview as a person reads it."""

from typing import get_args

from ...kernel.text import counted, one_line
from .ambiguity import dimensions
from .answers import LedgerSection
from .conversation import show_questions
from .ledger import EntrySource
from .rules import InterviewStep, takes_answers
from .state import Interview

HOW_TO_TYPE = "Type an answer. Enter takes the recommended one, and `done` ends the questions."

_SOURCES: dict[EntrySource, str] = {
    "user_goal": "your goal",
    "user_answer": "your answer",
    "observed": "observed",
    "repo_fact": "the project",
    "assumption": "ASSUMED",
}


def describe_score(interview: Interview, gate: float) -> str:
    if interview.clarity is None:
        return "Nothing has been assessed yet."
    parts = [
        f"{each.name.removesuffix('_clarity').replace('_', ' ')} {each.clarity:.2f}"
        for each in dimensions(interview.clarity, interview.brownfield)
    ]
    lines = [
        f"Round {interview.rounds}: ambiguity {interview.ambiguity:g} (the gate is {gate:g}). "
        f"Clarity: {', '.join(parts)}."
    ]
    if interview.gaps:
        lines.append(f"Open: {'; '.join(one_line(gap.topic) for gap in interview.gaps)}")
    return "\n".join(lines)


def describe_gaps(interview: Interview, gate: float) -> str:
    heading = f"The ambiguity is {interview.ambiguity}, above the gate of {gate:g}."
    if interview.risks:
        risks = ", ".join(dict.fromkeys(gap.risk.replace("_", " ") for gap in interview.risks))
        heading = f"A guess would be risky here ({risks}), so that is left for you to answer."
    return f"{heading}\n{show_questions(interview.questions)}".strip()


def describe_step(interview: Interview, step: InterviewStep, gate: float, max_rounds: int) -> str:
    """Where it stands, and the commands that go on from there."""
    resume = f"ooo interview --resume {interview.id}"
    steps = {"To answer": f'{resume} --answer "..."'}
    if not takes_answers(interview, max_rounds):
        steps = {
            "For another round": f"{steps['To answer']} --max-interview-rounds {interview.rounds}"
        }
    if step == "done":
        assumed = sum(entry.source == "assumption" for entry in interview.ledger)
        body = f"✓ {interview.id} is complete, with {counted(assumed, 'assumption')}."
        steps = {"To write the Seed": f"ooo seed {interview.id}"}
    elif step == "ask" and interview.mode == "asking":
        body = show_questions(interview.questions)
        steps["As recommended"] = f"{resume} --accept"
        steps["To end it"] = f"{resume} --answer done"
    else:
        body = describe_gaps(interview, gate)
        if step == "offer":
            steps["To assume the rest"] = f"{resume} --assume"
    lines = [f"  {label + ':':<19} {command}" for label, command in steps.items()]
    return "\n".join([describe_score(interview, gate), "", body, "", *lines])


def describe_ledger(interview: Interview) -> str:
    lines: list[str] = []
    for section in get_args(LedgerSection):
        items: list[str] = []
        for entry in (each for each in interview.ledger if each.section == section):
            evidence = f": {one_line(entry.evidence, 60)}" if entry.evidence else ""
            items.append(f"  [{_SOURCES[entry.source]}{evidence}] {one_line(entry.answer)}")
            if entry.question and not entry.is_the_models:
                items.append(f"      to: {one_line(entry.question, 200)}")
        for gap in (each for each in interview.gaps if each.section == section):
            state = "open" if gap.risk == "none" else f"BLOCKED: {gap.risk.replace('_', ' ')}"
            items.append(f"  [{state}] {one_line(gap.question)}")
        lines += [section.replace("_", " ").capitalize(), *items] if items else []
    return "\n".join(lines) or "The ledger is empty."
