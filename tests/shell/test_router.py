import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ouroboros.shell.mcp.arguments import read_arguments
from ouroboros.shell.mcp.catalog import first_party_tools
from ouroboros.shell.router.library import our_skills
from ouroboros.shell.router.routing import InvalidSkill, NotHandled, Resolved, route
from ouroboros.shell.router.skill import parse_skill
from support.plugins import write_plugin
from support.runs import HONEST, numbered, statuses

SKILLS = our_skills()
WORDS = st.lists(
    st.from_regex(r"[a-z가-힣$][a-z0-9$'.]{0,6}", fullmatch=True), min_size=1, max_size=6
)


def arguments(prompt, skills=SKILLS):
    return {
        key: value for key, value in route(prompt, skills, "/here").arguments.items() if value != ""
    }


def skill(folder, front):
    return parse_skill(folder, f"---\n{front}\n---\nBody")


def test_every_skill_resolves_to_a_tool_that_takes_its_arguments():
    tools = first_party_tools()
    assert len(SKILLS) == 21
    for each in SKILLS:
        outcome = route(f"ooo {each.folder} something", SKILLS, "/here")
        assert isinstance(outcome, Resolved if each.tool else NotHandled), each
        if each.tool:
            read_arguments(tools[each.tool], outcome.arguments)
        named = {
            word.strip("`.,;:") for word in each.body.split() if word.startswith("`ouroboros_")
        }
        assert named <= tools.keys()


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("ooo run 'my seed.yaml'", {"seed_path": "my seed.yaml"}),
        ("  /Ouroboros:EXECUTE a.yaml --no-qa", {"seed_path": "a.yaml", "skip_qa": True}),
        (r"ooo run C:\work\seed.yaml", {"seed_path": r"C:\work\seed.yaml"}),
        (
            "ooo auto a shop --skip-run --max-repair-rounds=2",
            {"goal": "a shop", "skip_run": True, "max_repair_rounds": 2},
        ),
        ("ooo auto a shop --commit-policy none", {"goal": "a shop", "commit_policy": "none"}),
        ("ooo auto --resume auto_1", {"resume": "auto_1"}),
        ("ooo auto make --skip-run work again", {"goal": "make --skip-run work again"}),
        ("ooo auto add --verbose", {"goal": "add --verbose"}),
        ("ooo auto it's the user's  list", {"goal": "it's the user's list"}),
        ("ooo socratic one\n  --resume two\n", {"initial_context": "one\n  --resume two\n"}),
    ],
)
def test_the_remainder_fills_the_templates(prompt, expected):
    assert arguments(prompt) == expected | {"cwd": "/here"}


@given(st.text() | st.text().map("ooo auto ".__add__) | st.text().map("/ouroboros:".__add__))
def test_any_prompt_has_an_outcome_and_only_commands_resolve(prompt):
    outcome = route(prompt, SKILLS, "/here")
    is_command = prompt.lstrip().lower().startswith(("ooo", "/ouroboros:"))
    assert isinstance(outcome, NotHandled) or (is_command and isinstance(outcome, Resolved))


@given(st.sampled_from(SKILLS), WORDS, st.randoms())
def test_prefix_alias_and_letter_case_change_nothing(each, words, random):
    head = random.choice(["ooo ", "/ouroboros:"]) + random.choice([each.folder, *each.aliases])
    mixed = "".join(random.choice([letter, letter.upper()]) for letter in head)
    rest = " ".join(words)
    outcomes = [
        route(f"{start} {rest}", SKILLS, "/here") for start in (mixed, f"ooo {each.folder}")
    ]
    assert outcomes[0].skill == each
    assert getattr(outcomes[0], "arguments", None) == getattr(outcomes[1], "arguments", None)


@given(WORDS, st.integers(0, 99))
def test_a_goal_arrives_as_typed_whatever_options_surround_it(words, rounds):
    goal = " ".join(words)
    found = arguments(f"ooo auto --skip-run {goal} --max-interview-rounds {rounds}")
    assert found == {"goal": goal, "cwd": "/here", "skip_run": True, "max_interview_rounds": rounds}


@given(st.text(min_size=1).filter(str.strip), st.text(min_size=1).filter(str.strip))
def test_several_lines_are_kept_whole(first, second):
    text = f"{first}\n{second}"
    assert arguments(f"ooo interview\n{text}")["initial_context"] == text


def test_a_folders_name_beats_any_name_or_alias():
    skills = [skill("a", "name: b\naliases: [c, d]"), skill("b", "name: x"), skill("c", "name: y")]
    assert [route(f"ooo {word}", skills, "").skill.folder for word in "bcd"] == ["b", "c", "a"]


@pytest.mark.parametrize(
    "front", ["mcp_tool: a-b\nmcp_args: {}", "mcp_tool: a", "mcp_args: {}", "[", "- a"]
)
def test_a_broken_skill_is_invalid(front):
    assert isinstance(route("ooo a", [skill("a", front)], ""), InvalidSkill)


def test_dispatch_shows_a_line_and_runs_it(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    line = f"OOO execute {shlex.quote(str(bench.seed_file))}"

    shown = bench.ooo("dispatch", "--dry-run", "--json", "-", input=line + "\n").json

    assert (shown["outcome"], shown["mcp_tool"]) == ("resolved", "ouroboros_execute_seed")
    assert shown["mcp_args"] == {"seed_path": str(bench.seed_file), "cwd": str(bench.project)}
    assert bench.calls == []
    assert statuses(bench.ooo("dispatch", line, "--json").json) == ["passed"]
    assert bench.ooo("dispatch", "-n", "--json", "good morning").json["outcome"] == "not_handled"
    assert "Did you mean `status`?" in bench.ooo("dispatch", "ooo statsu", code=2).err
    assert "ooo auto GOAL" in bench.ooo("dispatch", "ooo").out


def test_a_plugins_skills_need_a_grant_shadow_nothing_and_reach_only_its_tools(ooo):
    def text(tool, more=""):
        return f"---\n{more}mcp_tool: {tool}\nmcp_args: {{args: $1}}\n---\nDo it."

    files = {
        "main.py": "import sys; print(sys.argv[1:])",
        "skills/greet/SKILL.md": text("plugin_probe_go", "name: seed\naliases: [eval, hi]\n"),
        "skills/run/SKILL.md": text("plugin_probe_go"),
        "skills/sly/SKILL.md": text("ouroboros_execute_seed"),
    }
    source = write_plugin(
        ooo.root, files=files, skills=["skills/greet", "skills/run", "skills/sly"]
    )

    def shown(line):
        return ooo("dispatch", "-n", "--json", line, code=None).json

    ooo("plugin", "install", source, "--yes", code=None)
    assert shown("ooo hi")["outcome"] == "not_handled"
    ooo("plugin", "trust", "probe", "--scope", "skills:install")

    assert "'Ada'" in ooo("dispatch", "ooo hi Ada").out
    assert all(
        shown(f"ooo {word}")["mcp_tool"].startswith("ouroboros_")
        for word in ("run", "seed", "eval")
    )
    assert shown("ooo sly")["outcome"] == "invalid_skill"


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("ooo run --resume one --dry-run", "--dry-run"),
        ("ooo auto --help", "--help"),
        ("ooo auto a todo list --max-cost 1 --skip-run", "--max-cost"),
        ("ooo cancel --all", "--all"),
        ("ooo auto a todo list --complete-product", "--complete-product"),
        ("ooo auto a todo list --efficiency-mode adaptive", "--efficiency-mode"),
    ],
)
def test_an_option_that_would_be_lost_is_refused_by_name(line, option):
    assert f"`{option}`" in route(line, SKILLS, "/here").reason


@pytest.mark.parametrize("goal", ["make --help shorter", '"add --dry-run"', "add --colour"])
def test_an_option_that_is_talked_about_stays_in_the_goal(goal):
    assert arguments(f"ooo auto {goal}")["goal"] == goal.strip('"')
