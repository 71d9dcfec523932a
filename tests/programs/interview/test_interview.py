import subprocess
import threading
import uuid

import pexpect
import pytest

from support.command import wait_until
from support.todo_goal import ANSWERS, GOAL, gap, interview

FOUR_GAPS = [gap("storage"), gap("format"), gap("errors"), gap("users")]


@pytest.fixture
def model(ooo, model_server):
    ooo.env |= model_server.openai_env
    model_server.answers |= ANSWERS
    model_server.answers["InterviewRound"] = [round_of(0.5, FOUR_GAPS), round_of(0.9)]
    return model_server


def round_of(clarity, gaps=(), **more):
    return interview(clarity, gaps, **{"decisions": [], **more})


def go_on(ooo, *flags, **options):
    return ooo("interview", "--resume", "latest", "--json", *flags, **options).json


def test_without_a_terminal_each_call_is_one_round(ooo, model):
    shown = ooo("init", "start", GOAL).out
    assert "ambiguity 0.5" in shown and "Open: storage; format; errors; users" in shown
    assert "3. What about errors?\n   Recommended: The usual errors." in shown
    assert "What about users?" not in shown

    assert len(go_on(ooo)["questions"]) == 3
    assert len(model.questions) == 1
    report = go_on(ooo, "--answer", "1 SQLite, 나머지는 추천대로")

    assert (report["completed"], report["seed_ready"], report["milestone"]) == (True, True, "ready")
    second = model.prompts("InterviewRound")[1]
    assert "나머지는 추천대로" in second and "The usual errors." in second
    assert "What about users? (List it again" in second
    assert [each["status"] for each in ooo("init", "list", "--json").json] == ["completed"]


def test_done_above_the_gate_lists_the_gaps_and_offers_to_assume(ooo, model):
    ooo("interview", GOAL)
    shown = ooo("interview", "-r", "latest", "--answer", "Done.").out
    assert "above the gate" in shown and "4. What about users?" in shown and "--assume" in shown
    assert "What about users?" in ooo("seed", "latest", code=1).err

    report = go_on(ooo, "--assume")

    assert report["completed"]
    assert report["assumptions"] == [each["recommended"] for each in FOUR_GAPS]
    assert "Assumption: The usual users." in ooo("seed", "latest").out


def test_rounds_are_bounded(ooo, model):
    model.answers["InterviewRound"] = round_of(0.5, FOUR_GAPS)
    ooo("interview", GOAL, "--max-interview-rounds", 1)

    shown = ooo("interview", "-r", "latest", "--accept").out

    assert "above the gate" in shown and "--accept" not in shown
    assert "--max-interview-rounds 2" in shown
    for reply in (["--answer", "In SQLite"], ["--accept"]):
        assert "limit of 1 round" in ooo("interview", "-r", "latest", *reply, code=1).err
    assert go_on(ooo, "--answer", "done")["round"] == 2
    assert go_on(ooo, "--answer", "In SQLite", "--max-interview-rounds", 2)["round"] == 3
    model.answers["InterviewRound"] = round_of(0.9)
    assert go_on(ooo, "--answer", "As JSON", "--assume")["completed"]


def test_an_answer_is_stored_before_the_model_is_asked(ooo, model):
    ooo("interview", GOAL)
    asked, released = threading.Event(), threading.Event()
    model.answers["InterviewRound"] = lambda _: (asked.set(), released.wait(), round_of(0.9))[2]
    process = ooo.start("interview", "-r", "latest", "--answer", "In SQLite")
    wait_until(asked.is_set)
    process.kill()
    process.wait()
    released.set()

    assert "[your answer] In SQLite" in ooo("interview", "show", "latest").out
    assert go_on(ooo)["completed"]


def test_the_budget_pauses_it(ooo, model):
    ooo("interview", GOAL, "--max-calls", 1)
    assert go_on(ooo, "--accept", code=3)["status"] == "paused"
    assert go_on(ooo, "--max-calls", 2)["completed"]


def test_an_existing_project_is_summarised_and_scored_on_its_context(ooo, model):
    (ooo.project / "package.json").write_text('{"scripts": {"test": "node --test"}}')
    (ooo.project / "deep" / "down").mkdir(parents=True)
    for number in range(400):
        (ooo.project / "deep" / "down" / f"{number}.js").write_text("x" * 1000)

    report = ooo("interview", GOAL, "--json").json

    assert (report["is_brownfield"], len(report["ambiguity_breakdown"])) == (True, 4)
    prompt = model.prompts("InterviewRound")[0]
    assert "test: `npm run test`" in prompt and "deep/down/: 0.js" in prompt and "(+340)" in prompt
    assert len(prompt) < 45_000


def test_from_the_home_folder_nothing_is_read(ooo, model):
    (ooo.user_home / "diary.md").write_text("Dear diary")
    assert ooo("interview", GOAL, "--json", cwd=ooo.user_home).json["project_dir"] is None
    assert "diary" not in model.prompts("InterviewRound")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "There is no goal"),
        (["x" * 50_001], "at most 50,000"),
        (["a", "--answer", "b"], "needs its interview"),
        (["-r", "latest", "--answer", "x" * 10_001], "at most 10,000"),
        (["-r", "nope"], "no interview `nope`"),
        (["a", "--interview-id", "../x"], "An interview's id"),
    ],
    ids=range(6),
)
def test_bad_input(ooo, model, arguments, message):
    assert message in ooo("interview", *arguments, code=2).err


def test_a_paste_is_one_answer_and_the_end_of_input_pauses(ooo, model):
    terminal = ooo.on_terminal("interview", GOAL)
    terminal.expect_exact("The usual storage.\r\n> ")
    terminal.send("First Line\nSecond Line\nunfinished")
    terminal.expect_exact("unfinished")
    terminal.sendline(" line")
    terminal.expect_exact("The usual format.\r\n> ")
    terminal.sendeof()
    terminal.expect(pexpect.EOF)

    assert terminal.wait() == 3
    report = go_on(ooo)
    assert report["ledger"][0]["answer"] == "First Line\nSecond Line\nunfinished line"
    assert [each["topic"] for each in report["questions"]] == ["format", "errors"]


@pytest.fixture
def tmux(ooo):
    name = f"ooo-{uuid.uuid4().hex}"

    def call(*arguments):
        argv = ["tmux", "-u", "-f", "/dev/null", "-L", name, *arguments]
        done = subprocess.run(argv, cwd=ooo.project, env=ooo.env, check=True, capture_output=True)
        return done.stdout.decode()

    yield call
    call("kill-server")


@pytest.mark.tools
def test_a_whole_interview_on_a_real_terminal(ooo, model, tmux):
    def screen():
        return tmux("capture-pane", "-p", "-J", "-S", "-200").rstrip()

    def reply(after, text):
        wait_until(lambda: screen().endswith(after), seconds=90)
        tmux("send-keys", "-l", text + "\r")

    model.answers["InterviewRound"] = [round_of(0.5, FOUR_GAPS)] * 2 + [round_of(0.9)]
    tmux("new-session", "-d", "-x", "100", "-y", "40", "ooo interview; echo exit $?; sleep 600")

    reply("build or change?\n>", GOAL)
    reply("The usual storage.\n>", "SQLite에 저장")
    reply("The usual format.\n>", "")
    reply("The usual errors.\n>", "done")
    reply("(assume, continue, stop) [assume]", "")
    reply("(yes, no) [yes]", "y")
    wait_until(lambda: "exit " in screen(), seconds=90)

    assert screen().endswith("exit 0") and "Grade A" in screen()
    assert "Round 1: ambiguity 0.5" in screen() and "Round 3: ambiguity 0.1" in screen()
    assert "A: SQLite에 저장 [user_answer]" in model.prompts("Draft")[0]
    assert "A: The usual format. [user_answer]" in model.prompts("Draft")[0]
