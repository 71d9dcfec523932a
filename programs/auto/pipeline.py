"""The steps of `auto`. Each calls another program, with what is left of the budget."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED, Refused
from ...kernel.runtimes.usage import Usage
from ...kernel.settings import Value
from ...kernel.store.ids import new_id
from ...kernel.text import one_line
from ...kernel.tree.report import RunReport
from ..evolve.ralph.stopping import LoopReport
from ..interview.conversation import show_questions
from ..interview.report import InterviewReport
from ..interview.seed.report import SeedReport
from ..sessions.flags import RUN_FLAGS, flags_for_agents, flags_for_subcommand
from ..sessions.spending import budget_exhausted_note
from ..sessions.stopping import Stopped
from .approval import approved, show_seed
from .by_hand import passed_by_hand
from .events import AutoStatus, Evolved, PassedByHand, Ran, SeedApproved, WorkRejected
from .rules import after_interview, after_seed, next_step, should_evolve
from .state import Auto, AutoJournal


@dataclass(frozen=True)
class Halt:
    """Where one call of `auto` ends, whether or not the session is complete."""

    status: AutoStatus
    text: str
    exit_code: int
    blocker: str | None = None
    extra_json: Mapping[str, object] = field(default_factory=dict[str, object])
    """Keys that the result has besides the session's own, such as the run's report."""

    @classmethod
    def of(cls, stopped: Stopped, text: str) -> "Halt":
        reason = stopped.reason
        return cls(stopped.status, text, stopped.exit_code, reason, {"reason": reason})


@dataclass
class Pipeline:
    context: Context
    journal: AutoJournal
    answer: str | None
    skip_run: bool
    show_ledger: bool
    yes: bool
    max_repair_rounds: int
    dry_run: bool
    plan_only: bool

    @property
    def session(self) -> Auto:
        return self.journal.state

    async def advance(self) -> Halt:
        halt = None
        # An answer reopens the interview, even if a Seed has been written since.
        if self.answer or next_step(self.session) == "interview":
            halt = await self._interview()
        if self.show_ledger:
            id = self.session.interview_id
            ledger = await self.context.call("interview", "show", session_id=id)
            self.context.user.tell(f"\n{ledger.text}\n")
        while halt is None:
            halt = await self._step()
        return halt

    async def _step(self) -> Halt | None:
        match next_step(self.session):
            case "interview":
                return await self._interview()
            case "write_seed":
                return await self._write_seed()
            case "approve":
                return await self._approve()
            case "run":
                return await self._run()
            case "evolve":
                return await self._evolve()

    async def _interview(self) -> Halt | None:
        session = self.session
        opening = {
            "interview_id": session.interview_id,
            "initial_context": session.goal,
            "brief": session.brief and str(session.brief),
            "project_dir": str(session.project.folder),
        }
        result = await self._call(
            "interview",
            "start",
            **({"resume": session.interview_id, "answer": self.answer} if self.answer else opening),
            assume=True,
            step=self.yes,
            max_interview_rounds=session.flags.get("max_interview_rounds"),
        )
        report = InterviewReport.model_validate(result.data)
        await self.journal.record(after_interview(report))
        if report.completed:
            return None
        stopped = Stopped.found_in(result)
        return Halt.of(stopped, self._how_to_resume()) if stopped else self._blocked()

    def _blocked(self) -> Halt:
        questions = self.session.questions
        risks = {each.risk.replace("_", " ") for each in questions} - {"none"}
        blocker = f"The goal is still too vague: its ambiguity is {self.session.ambiguity}."
        if risks:
            blocker = f"A guess would be risky here ({', '.join(sorted(risks))})."
        self.context.user.tell(f"\n{blocker}\n{show_questions(questions)}\n")
        text = f'Nothing was run. To go on: ooo auto --resume {self.session.id} --answer "..."'
        return Halt("blocked", text, EXIT_PAUSED if risks else EXIT_NOT_PASSED, blocker)

    async def _write_seed(self) -> Halt | None:
        result = await self._call(
            "seed",
            "generate",
            session_id=self.session.interview_id,
            max_repair_rounds=self.max_repair_rounds,
        )
        report = SeedReport.model_validate(result.data)
        await self.journal.record(after_seed(report))
        if stopped := Stopped.found_in(result):
            return Halt.of(stopped, self._how_to_resume())
        if self.session.phase == "run":
            return None
        problems = [f"  - {one_line(problem)}" for problem in report.findings]
        message = "\n".join([f"The Seed has grade {report.grade}, and only A runs:", *problems])
        path = report.seed_path and shlex.quote(report.seed_path)
        raise Refused(message, f"To run it all the same: ooo run {path}" if path else "")

    async def _approve(self) -> Halt | None:
        path, folder = self.session.seed_path, self.session.project.folder
        assert path
        how_to_run = f"  The Seed:   {path}\n  To run it:  {self.session.resume_command}"
        if self.dry_run:
            shown = await self._call("run", "workflow", **self._run_arguments(), dry_run=True)
            return Halt("completed", f"{shown.text}\n{how_to_run}", EXIT_OK, None, shown.data)
        if self.skip_run or self.yes or not self.context.user.present:
            show_seed(self.context, path, folder)
        elif not await approved(self.context, path, folder):
            return Halt("paused", f"Stopped before the run.\n{how_to_run}", EXIT_PAUSED)
        if self.skip_run:
            return Halt("completed", f"The Seed is written.\n{how_to_run}", EXIT_OK)
        # Recorded before the run starts, so that a resume after a crash finds the same run.
        await self.journal.record(
            SeedApproved(run_id=self.session.choices.session_id or new_id("run"))
        )
        return None

    def _run_arguments(self) -> dict[str, Value]:
        session, settings = self.session, self.session.settings(self.context)
        return {
            **{name: value for name, value in session.flags.items() if name in RUN_FLAGS},
            **session.choices.model_dump(exclude={"session_id"}),
            "seed": str(session.seed_path),
            "project_dir": str(session.project.folder),
            "in_place": settings.auto_works_in_place,
            "keep_seed": settings.keep_seed,
        }

    async def _run(self) -> Halt | None:
        settings, arguments = self.session.settings(self.context), self._run_arguments()
        result = await self._call(
            "run", "workflow", **arguments, session_id=self.session.run_id, plan_only=self.plan_only
        )
        run = RunReport.model_validate(result.data)
        phase = "complete" if result.exit_code == EXIT_OK else "run"
        await self.journal.record(Ran(phase=phase, spent={"run": run.usage}))
        if not should_evolve(run.status, settings):
            text = self._closing_text(result.text, result.exit_code)
            return Halt(run.status, text, result.exit_code, run.reason, result.data)
        self.context.user.tell(f"{result.text}\n\nNot all has passed, so the Seed evolves.")
        # From here on, `ralph` reports the cost of this run as part of the lineage's.
        spent = {"run": Usage(), "ralph": run.usage}
        rejected = WorkRejected(phase="evolve", lineage_id=new_id("lin"), spent=spent)
        await self.journal.record(rejected)
        return None

    async def _evolve(self) -> Halt:
        session = self.session
        if run_id := await passed_by_hand(self.context, session):
            await self.journal.record(PassedByHand(run_id=run_id))
        if self.session.has_passed_by_hand:
            return await self._report_passed()
        result = await self._call(
            "ralph",
            "loop",
            lineage_id=session.lineage_id,
            from_run=session.run_id,
            same_options=True,
            no_qa=session.choices.no_qa,
            max_generations=session.settings(self.context).auto_generations,
        )
        loop = LoopReport.model_validate(result.data)
        phase = "complete" if result.exit_code == EXIT_OK else "evolve"
        run_id = loop.session_id or session.run_id
        await self.journal.record(Evolved(phase=phase, run_id=run_id, spent={"ralph": loop.usage}))
        shown = await self.context.call("status", "execution", run=run_id)
        run = RunReport.model_validate(shown.data)
        text = self._closing_text(f"{shown.text}\n{result.text}", result.exit_code)
        extra_json = shown.data | {"stop_reason": loop.stop_reason}
        return Halt(loop.status, text, result.exit_code, run.reason, extra_json)

    async def _report_passed(self) -> Halt:
        shown = await self.context.call("status", "execution", run=self.session.run_id)
        return Halt("completed", self._closing_text(shown.text, EXIT_OK), EXIT_OK, None, shown.data)

    def _closing_text(self, summary: str, exit_code: int) -> str:
        session = self.session
        usage = session.spent_besides().describe()
        lines = [summary, f"In all: {usage}. The Seed: {session.seed_path}"]
        if exit_code == EXIT_PAUSED:
            lines.append(self._how_to_resume())
        if exit_code == EXIT_OK and session.how_to_try:
            steps = [step.strip() for step in session.how_to_try.splitlines()]
            lines += ["", f"Try it, in {session.project.folder}:"]
            lines += [f"  {one_line(step)}" for step in steps if step]
        return "\n".join(lines)

    def _how_to_resume(self) -> str:
        session = self.session
        note = budget_exhausted_note(session.settings(self.context), session.spent_besides())
        return f"{note}\nTo go on: {session.resume_command}".strip()

    async def _call(self, program: str, command: str, **arguments: Value) -> Result:
        # The program counts its own earlier calls, so those are not deducted here.
        spent = self.session.spent_besides(program)
        flags = flags_for_subcommand(self.context.settings, self.session.flags, spent)
        if program in ("run", "ralph"):
            flags |= flags_for_agents(self.session.flags)
        return await self.context.call(program, command, **flags, **arguments)
