"""The phases of `auto`. Each is a call to another program, with what is left of the budget."""

import shlex
from dataclasses import dataclass
from typing import Any

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED, Refused
from ...kernel.runtimes.usage import Usage
from ...kernel.store.ids import new_id
from ...kernel.store.journal import Journal
from ...kernel.text import one_line
from ..interview.conversation import Question, show_questions
from ..sessions import agent_flags, handed_on, whole_budget
from .approval import approved, show_seed
from .session import Auto


@dataclass
class Pipeline:
    context: Context
    journal: Journal[Auto]
    answer: str | None
    skip_run: bool
    show_ledger: bool
    yes: bool
    max_repair_rounds: int

    @property
    def session(self) -> Auto:
        return self.journal.state

    async def advance(self) -> Result:
        """A phase returns a result only where the session stops."""
        stop = None
        if self.session.phase == "interview" or self.answer:
            stop = await self._interview()
        if self.show_ledger:
            id = self.session.interview_id
            ledger = await self.context.call("interview", "show", session_id=id)
            self.context.user.tell(f"\n{ledger.text}\n")
        if not stop and self.session.phase == "seed_generation":
            stop = await self._seed()
        if not stop and self.session.run_id is None:
            stop = await self._approval()
        if not stop and self.session.lineage_id is None:
            stop = await self._run()
        return stop or await self._evolve()

    async def _interview(self) -> Result | None:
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
        data = result.data
        is_blocked = data["status"] == "in_progress"
        await self.journal.record(
            "auto.interviewed",
            phase="seed_generation" if data["completed"] else "interview",
            questions=data["questions"] if is_blocked else (),
            rounds=data["round"],
            ambiguity=data["ambiguity_score"],
            ledger=data["ledger"],
            spent={"interview": data["usage"]},
        )
        if is_blocked:
            return self._blocked()
        return None if data["completed"] else self._halted(result)

    def _blocked(self) -> Result:
        questions = self.session.questions
        risks = {each["risk"].replace("_", " ") for each in questions} - {"none"}
        blocker = f"The goal is still too vague: its ambiguity is {self.session.ambiguity}."
        if risks:
            blocker = f"A guess would be risky here ({', '.join(sorted(risks))})."
        asked = [Question(question=q["question"], recommended=q["recommended"]) for q in questions]
        self.context.user.tell(f"\n{blocker}\n{show_questions(asked)}\n")
        text = f'Nothing was run. To go on: ooo auto --resume {self.session.id} --answer "..."'
        data = {"status": "blocked", "blocker": blocker}
        return Result(data, text, EXIT_PAUSED if risks else EXIT_NOT_PASSED)

    async def _seed(self) -> Result | None:
        result = await self._call(
            "seed",
            "generate",
            session_id=self.session.interview_id,
            max_repair_rounds=self.max_repair_rounds,
        )
        data = result.data
        is_ready = result.exit_code == EXIT_OK and data["grade"] == "A"
        await self.journal.record(
            "auto.seeded",
            phase="run" if is_ready else "seed_generation",
            grade=data["grade"],
            seed_path=data["seed_path"],
            how_to_try=data["how_to_try"],
            spent={"seed": data["usage"]},
        )
        if "reason" in data:
            return self._halted(result)
        if is_ready:
            return None
        problems = [f"  - {one_line(problem)}" for problem in data["findings"]]
        message = "\n".join([f"The Seed has grade {data['grade']}, and only A runs:", *problems])
        path = data["seed_path"] and shlex.quote(data["seed_path"])
        raise Refused(message, f"To run it all the same: ooo run {path}" if path else "")

    async def _approval(self) -> Result | None:
        path, folder = self.session.seed_path, self.session.project.folder
        assert path
        if self.skip_run or self.yes or not self.context.user.present:
            show_seed(self.context, path, folder)
        elif not await approved(self.context, path, folder):
            return self._not_run("Stopped before the run.", "paused", EXIT_PAUSED)
        if self.skip_run:
            return self._not_run("The Seed is written.", "completed", EXIT_OK)
        # Recorded first, so that a resume after any crash finds the same run.
        await self.journal.record("auto.approved", run_id=new_id("run"))
        return None

    def _not_run(self, headline: str, status: str, exit_code: int) -> Result:
        lines = [f"  The Seed:   {self.session.seed_path}"]
        lines += [f"  To run it:  {self.session.resume_command}"]
        return Result({"status": status}, "\n".join([headline, *lines]), exit_code)

    async def _run(self) -> Result | None:
        settings = self.session.settings(self.context)
        result = await self._call(
            "run",
            "workflow",
            seed=str(self.session.seed_path),
            session_id=self.session.run_id,
            project_dir=str(self.session.project.folder),
            in_place=settings.auto_works_in_place,
        )
        phase = "complete" if result.exit_code == EXIT_OK else "run"
        await self.journal.record("auto.ran", phase=phase, spent={"run": result.data["usage"]})
        # Later generations build on each other in copies, which work in place rules out.
        may_evolve = settings.auto_generations > 1 and not settings.auto_works_in_place
        if result.data["status"] != "failed" or not may_evolve:
            return self._concluded(result)
        self.context.user.tell(f"{result.text}\n\nNot all has passed, so the Seed evolves.")
        # The lineage counts its first run from here on.
        spent = {"run": Usage(), "ralph": result.data["usage"]}
        await self.journal.record(
            "auto.rejected", phase="evolve", lineage_id=new_id("lin"), spent=spent
        )
        return None

    async def _evolve(self) -> Result:
        session = self.session
        result = await self._call(
            "ralph",
            "loop",
            lineage_id=session.lineage_id,
            from_run=session.run_id,
            max_generations=session.settings(self.context).auto_generations,
        )
        data = result.data
        await self.journal.record(
            "auto.evolved",
            phase="complete" if result.exit_code == EXIT_OK else "evolve",
            run_id=data["session_id"] or session.run_id,
            spent={"ralph": data["usage"]},
        )
        run = await self.context.call("status", "execution", run=self.session.run_id)
        facts = {key: data[key] for key in ("status", "stop_reason")}
        return self._concluded(
            Result(run.data | facts, f"{run.text}\n{result.text}", result.exit_code)
        )

    def _concluded(self, result: Result) -> Result:
        session = self.session
        usage = session.spent_besides().describe()
        lines = [result.text, f"In all: {usage}. The Seed: {session.seed_path}"]
        if result.exit_code == EXIT_PAUSED:
            lines += self._how_to_go_on()
        if result.exit_code == EXIT_OK and session.how_to_try:
            steps = [step.strip() for step in session.how_to_try.splitlines()]
            lines += ["", f"Try it, in {session.project.folder}:"]
            lines += [f"  {one_line(step)}" for step in steps if step]
        return Result(result.data, "\n".join(lines), result.exit_code)

    def _halted(self, result: Result) -> Result:
        """The program that stopped has told the user why."""
        data = {"status": result.data["status"], "reason": result.data["reason"]}
        return Result(data, "\n".join(self._how_to_go_on()), result.exit_code)

    def _how_to_go_on(self) -> list[str]:
        session = self.session
        budget = whole_budget(session.settings(self.context), session.spent_besides())
        return [*budget, f"To go on: {session.resume_command}"]

    async def _call(self, program: str, command: str, **arguments: Any) -> Result:
        # Each program counts its own earlier calls.
        flags = handed_on(self.context, self.session, self.session.spent_besides(program))
        if program in ("run", "ralph"):
            flags |= agent_flags(self.session)
        return await self.context.call(program, command, **flags, **arguments)
