"""What earlier runs in this project have shown, so that a rerun need not redo the work.

Nothing is ever matched by a criterion's id.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from ..seed.model import Check, Criterion, Seed
from ..seed.patterns import is_covered
from ..store import SEALED, EventStore, NewEvent, Stream
from .plugin_commands import plugin_words
from .trees import Trees
from .verdicts import CheckResult, Judgement, Proof, Subject, Verdict, WrittenCheck


@dataclass
class Memory:
    store: EventStore
    trees: Trees
    seed: Seed

    async def proof(self, subject: Subject, commit: str) -> Proof | None:
        for by_artifacts in (False, True):
            if found := await self._last(await self._proof_stream(subject, commit, by_artifacts)):
                return Proof.model_validate(found)
        return None

    async def approval(self, subject: Subject, commit: str) -> Judgement | None:
        """A judge's approval, if every file that it read is as it was. That spares the agent.

        It is of `commit` only if no other file has changed either. That spares the judge too.
        """
        found = await self._last(self._approval_stream(subject))
        files = await self.trees.files(commit)
        if not found or any(files.get(path) != blob for path, blob in found["files"]):
            return None
        is_same_tree = found.get("tree") == await self.trees.repository.tree_id(commit)
        return Judgement.model_validate(found["judgement"]).but(
            commit=commit if is_same_tree else ""
        )

    async def remember_pass(self, subject: Subject, verdict: Verdict, run_id: str) -> None:
        assert verdict.commit and subject.baseline
        if subject.baseline.outcome == "failed" and verdict.check == "held" and not verdict.doubt:
            proof = Proof(run_id=run_id, weakness=verdict.weakness, judged=bool(verdict.judgement))
            by_artifacts = subject.baseline.command_held
            stream = await self._proof_stream(subject, verdict.commit, by_artifacts)
            await self._add(stream, proof)
        elif verdict.judgement:
            files = await self.trees.files(verdict.commit)
            rests_on = [(path, files.get(path)) for path in verdict.judgement.files]
            tree = await self.trees.repository.tree_id(verdict.commit)
            record = {"judgement": verdict.judgement, "files": rests_on, "tree": tree}
            await self._add(self._approval_stream(subject), record)

    async def written_check(self, criterion: Criterion) -> WrittenCheck | None:
        found = await self._last(self._written_stream(criterion))
        return WrittenCheck.model_validate(found) if found else None

    async def remember_written_check(self, criterion: Criterion, written: WrittenCheck) -> None:
        await self._add(self._written_stream(criterion), written)

    async def _proof_stream(self, subject: Subject, commit: str, by_artifacts: bool) -> Stream:
        """`by_artifacts`: the command held before the work, so only the files proved anything."""
        assert subject.check
        files = await self.trees.files(commit)
        covered = subject.criterion.protected + (
            () if subject.check.command and not by_artifacts else subject.check.artifacts
        )
        paths = [path for path in files if is_covered(path, covered)] if covered else []
        paths += await self.trees.check_files(subject.check, commit)
        relied_on = sorted({(path, files[path]) for path in paths})
        kind = "proof_by_artifacts" if by_artifacts else "proof"
        return self._stream(kind, subject.criterion, subject.check, relied_on)

    def _approval_stream(self, subject: Subject) -> Stream:
        seed = self.seed
        return self._stream(
            "approval", subject.criterion, subject.check, seed.goal, seed.constraints
        )

    def _written_stream(self, criterion: Criterion) -> Stream:
        return self._stream("written_check", criterion, self.seed.goal)

    def _stream(self, kind: str, criterion: Criterion, *more: object) -> Stream:
        about = to_jsonable_python([str(self.trees.project.folder), criterion.description, *more])
        return Stream(kind, hashlib.sha256(json.dumps(about, sort_keys=True).encode()).hexdigest())

    async def _last(self, stream: Stream) -> dict[str, Any] | None:
        event = await self.store.last(stream)
        return event.payload if event and SEALED not in event.payload else None

    async def _add(self, stream: Stream, record: object) -> None:
        event = NewEvent(f"{stream.aggregate_type}.recorded", to_jsonable_python(record))
        await self.store.append_after_last(stream, lambda _: [event])


@dataclass
class PassingRuns:
    """Guards that held with no failure, so that the next run's baseline need not run the suite."""

    store: EventStore
    trees: Trees
    environment: str
    """Whatever is known to tell one environment from another."""

    async def recall(self, check: Check, commit: str) -> CheckResult | None:
        event = await self.store.last(await self._stream(check, commit))
        is_whole = event and SEALED not in event.payload
        return CheckResult.model_validate(event.payload) if event and is_whole else None

    async def remember(self, check: Check, commit: str, result: CheckResult) -> None:
        if plugin_words(check):
            return  # The plugin may be gone by then, which the next run must see at its start.
        event = NewEvent("passing_run.recorded", result.but(output="").to_json())
        await self.store.append_after_last(await self._stream(check, commit), lambda _: [event])

    async def _stream(self, check: Check, commit: str) -> Stream:
        tree = await self.trees.repository.tree_id(commit)
        about = [str(self.trees.project.folder), tree, self.environment, check.to_json()]
        return Stream("passing_run", hashlib.sha256(json.dumps(about).encode()).hexdigest())
