"""The rules of validation as tables, and that every way of calling meets them."""

import ast
import asyncio
from pathlib import Path

import pytest

import ouroboros
from ouroboros.firewall.arguments import validated_arguments
from ouroboros.firewall.audit import read_events
from ouroboros.firewall.call import Call, Caller
from ouroboros.firewall.first_party import first_party_programs
from ouroboros.firewall.invoke import ProgramContext
from ouroboros.kernel.config import load_configuration
from ouroboros.kernel.errors import BadInput
from ouroboros.kernel.home import Home
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.store import open_store
from ouroboros.plugins.manifest import parse_manifest
from ouroboros.shell.mcp.calls import prepare
from ouroboros.shell.mcp.catalog import first_party_tools
from support.plugins import command, events, install, kinds, manifest
from support.real_kernel import AbsentUser

ROOT = Path(ouroboros.__file__).parent
DECLARED = command(
    arguments=[{"name": "file", "type": "path", "required": True}],
    options=[
        {"name": "no-apply", "type": "boolean"},
        {"name": "count", "type": "integer", "minimum": 1, "maximum": 9, "default": 3},
        {"name": "share", "type": "number", "minimum": 0},
        {"name": "view", "type": "string", "choices": ["tree", "line"]},
        {"name": "tag", "type": "string", "repeatable": True},
        {"name": "pin", "type": "integer", "secret": True},
        {"name": "permission-mode", "type": "string"},
    ],
)
PLUGIN = parse_manifest(manifest(commands=[DECLARED]))
PROGRAM = parse_manifest(manifest(commands=[DECLARED], source={"type": "first_party"}))
DEFAULTS = {"file": "f", "no_apply": False, "count": 3, "tag": ()}
DEFAULTS |= dict.fromkeys(["share", "view", "pin", "permission_mode"])


def validate(target, arguments=None, argv=()):
    call = Call("probe", "go", arguments or {}, argv)
    return validated_arguments(target, target.commands[0], call)


@pytest.mark.parametrize(
    ("given", "changes"),
    [
        ({}, {}),
        ({"no_apply": None, "count": None, "tag": None}, {}),
        ({"no_apply": True, "view": "line"}, {"no_apply": True, "view": "line"}),
        ({"count": 1, "share": 0}, {"count": 1, "share": 0}),
        ({"count": 9, "share": 0.5}, {"count": 9, "share": 0.5}),
        ({"tag": ["a", "b"]}, {"tag": ("a", "b")}),
        ({"tag": []}, {}),
        ({"permission_mode": "read-only"}, {"permission_mode": "read-only"}),
    ],
)
def test_accepted(given, changes):
    assert validate(PROGRAM, {"file": "f"} | given) == DEFAULTS | changes


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"no_aply": True}, "has no argument `no_aply`. Did you mean `no_apply`?"),
        ({"no_aply": None}, "has no argument `no_aply`."),
        ({"no-apply": True}, "Did you mean `no_apply`?"),
        ({"": 1}, "has no argument ``."),
        ({"check_timeout": 7}, "has no argument `check_timeout`. It takes file, no_apply,"),
        ({"no_wait": True}, "has no argument `no_wait`."),
        ({"file": None}, "`ooo probe go` needs FILE."),
        ({"file": Path("f")}, "FILE must be text, not PosixPath('f')."),
        ({"file": ["f"]}, "FILE must be text, not ['f']."),
        ({"no_apply": "false"}, "--no-apply must be true or false, not 'false'."),
        ({"no_apply": 1}, "--no-apply must be true or false, not 1."),
        ({"count": "3"}, "--count must be a whole number, not '3'."),
        ({"count": True}, "--count must be a whole number, not True."),
        ({"count": 2.0}, "--count must be a whole number, not 2.0."),
        ({"count": 0}, "--count must be 1 or more, not 0."),
        ({"count": 10}, "--count must be at most 9, not 10."),
        ({"share": -0.1}, "--share must be 0 or more, not -0.1."),
        ({"share": float("nan")}, "--share must be a number, not nan."),
        ({"share": float("inf")}, "--share must be a number, not inf."),
        ({"view": "Tree"}, "--view must be one of tree, line, not 'Tree'."),
        ({"tag": "ab"}, "--tag must be a list, not 'ab'."),
        ({"tag": ["a", None]}, "--tag must be text, not None."),
        ({"pin": "hunter2"}, "--pin must be a whole number. "),
        ({"permission_mode": "all"}, "--permission-mode must be read-only, workspace-write or"),
    ],
)
def test_refused(given, said):
    with pytest.raises(BadInput) as refusal:
        validate(PROGRAM, {"file": "f"} | given)
    assert said in f"{refusal.value.message} {refusal.value.hint}"


def test_a_plugin_takes_any_words_and_a_program_takes_none():
    assert validate(PLUGIN, argv=["--undeclared", "--count", "0"]) == {}
    with pytest.raises(BadInput, match="takes words"):
        validate(PLUGIN, {"file": "f"})
    with pytest.raises(BadInput, match="takes named arguments"):
        validate(PROGRAM, {"file": "f"}, ["--no-apply"])


def test_every_declared_default_is_valid():
    for program in first_party_programs().values():
        for each in program.commands:
            values = {p.keyword: p.default for p in each.parameters}
            values |= {p.keyword: p.minimum or "x" for p in each.parameters if p.required}
            validated_arguments(program, each, Call(each.namespace, each.name, values))


def sample_values(argument):
    by_type = {"boolean": [True], "integer": [argument.target.minimum or 1], "number": [0.5]}
    texts = {"runtime": ["claude"], "llm-backend": ["openai"], "$CWD": ["."]}
    fallback = by_type.get(argument.target.type) or texts.get(argument.target.name, ["x"])
    return argument.enum or argument.target.choices or fallback


def test_each_argument_of_each_mcp_tool_leads_to_a_valid_call(tmp_path):
    caller, checked = Caller(tmp_path, Home.locate(), Settings(), None, AbsentUser()), 0
    for tool in first_party_tools().values():
        for route in tool.routes:
            chosen = {name: words[0] for name, words in route.when.items() if type(words) is list}
            needed = [*route.required, *(name for name in route.when if route.when[name] is True)]
            given = {name: sample_values(tool.arguments[name])[0] for name in needed} | chosen
            for name, argument in route.arguments.items():
                for value in sample_values(argument):
                    try:
                        prepared = prepare(tool, {name: value} | given, caller)
                    except BadInput:
                        continue  # The tool does not take these arguments together.
                    program = first_party_programs()[prepared.call.namespace]
                    validated_arguments(program, prepared.route.command, prepared.call)
                    checked += 1
    assert checked > 150


def calls_in_the_source():
    """Each `call("program", "command", keyword=...)`, with its keywords."""
    for path in [*ROOT.glob("programs/**/*.py"), *ROOT.glob("firewall/**/*.py")]:
        if "call(" not in (source := path.read_text()):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("call", "_call"):
                words = [each.value for each in node.args if isinstance(each, ast.Constant)]
                if len(words) == 2:
                    yield *words, {each.arg for each in node.keywords if each.arg}


def test_the_programs_call_each_other_by_declared_names():
    found = list(calls_in_the_source())
    assert len(found) >= 15
    for namespace, name, keywords in found:
        called = first_party_programs()[namespace].command(name)
        assert keywords <= {each.keyword for each in called.parameters}, (namespace, name)


@pytest.mark.parametrize("no_wait", [False, True])
@pytest.mark.parametrize("wrong", [{"no_aply": True}, {"check_timeout": 7}, {"jobs": 0}])
def test_a_programs_wrong_call_is_audited_and_starts_nothing(tmp_path, wrong, no_wait):
    home = Home.locate()
    home.create()

    async def call():
        async with open_store(home.events) as store:
            settings = load_configuration(home).settings
            context = ProgramContext(tmp_path, home, settings, store, AbsentUser())
            with pytest.raises(BadInput):
                await context.call("run", "workflow", seed="seed.yaml", no_wait=no_wait, **wrong)
            assert await store.ids("job.created") == []
            return [event async for _, event in read_events(store)]

    (event,) = asyncio.run(call())
    assert event["event_type"] == "plugin.failed"
    assert next(iter(wrong)) in event["result"]["message"]


def test_a_wrong_choice_on_the_command_line_starts_no_job(ooo):
    refused = ooo("pm", "an idea", "--then", "run", "--no-wait", code=2)
    assert "--then must be one of interview, auto" in refused.err
    assert kinds(events(ooo)) == ["failed"]
    assert not list(ooo.home.rglob("job.log"))


def test_a_plugin_gets_words_that_it_did_not_declare(ooo):
    install(ooo, commands=[DECLARED], files={"main.py": "import sys; print(*sys.argv[1:])"})
    assert ooo("probe", "go", "--count", "0", "--other").out == "go --count 0 --other\n"
