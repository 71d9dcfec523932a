"""Neither side takes a path or a commit's name on trust."""

import pytest
from pydantic import TypeAdapter, ValidationError

from ouroboros.kernel.runtimes.usage import Usage
from ouroboros.kernel.seed.model import Brownfield, Check, CheckFile
from ouroboros.kernel.tree.nodes import Work
from ouroboros.programs.run.remote.messages import BaselineTask, Order, Reply
from ouroboros.programs.run.steps.contract import DiscoverStep, Outage, Situation

COMMIT = "a" * 40
WORK = Work(attempt=1, base=COMMIT, commit=COMMIT)
SITUATION = Situation(
    **dict.fromkeys(["goal", "earlier_design", "discovery"], ""),
    **dict.fromkeys(["constraints", "terms", "criteria", "setbacks", "put_back"], ()),
    context=Brownfield(),
    has_others=False,
)
STUDY = DiscoverStep(
    criteria=("1",),
    commit=COMMIT,
    situation=SITUATION,
    failed_work=WORK,
    model=None,
    log_name="discover-1",
    hidden="seeds/a.yaml",
)


TASKS = TypeAdapter(Order.model_fields["task"].rebuild_annotation())


def laying(path):
    return BaselineTask(check=Check(files=[CheckFile(path=path, content="")]), is_guard=False)


@pytest.mark.parametrize("task", [STUDY, laying("tests/a..b.py")])
def test_a_worker_takes_a_task(task):
    assert TASKS.validate_python(task.to_json()) == task


@pytest.mark.parametrize(
    "task",
    [
        STUDY.but(hidden="/home/worker/notes"),
        STUDY.but(hidden="../notes"),
        STUDY.but(log_name="../../log"),
        STUDY.but(commit="--output=x"),
        STUDY.but(failed_work=WORK.but(base="HEAD")),
        laying("../test.py"),
    ],
)
def test_a_worker_refuses_a_task(task):
    with pytest.raises(ValidationError):
        TASKS.validate_python(task.to_json())


def test_a_run_refuses_a_reply():
    outage = Outage(reason="", usage=Usage(), work=WORK)

    assert Reply(worker="ada", result=outage).result == outage
    with pytest.raises(ValidationError):
        Reply(worker="ada", result=outage.but(work=WORK.but(commit="--output=x")))
