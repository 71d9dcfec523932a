import pexpect
import pytest

from support.plugins import command, events, install, kinds, permission, write_plugin

MIXED = {
    "permissions": [
        permission("filesystem:write"),
        permission("shell:execute"),
        permission("network:write", hosts=["a.test"]),
        permission("github:read"),
        permission("network:read"),
        permission("token:use", env=["TOKEN"]),
        permission("keys:read", read=["~/.ssh"]),
        permission("repo:delete", risk="destructive"),
        permission("filesystem:read", required=False),
    ],
    "capabilities": [
        {"name": "state", "access": "write"},
        {"name": "runtime", "access": "execute"},
        {"name": "mcp", "access": "read"},
    ],
}


def trust(ooo, *flags):
    return ooo("plugin", "trust", "probe", *flags, "--json").json


def finish(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def test_yes_grants_only_what_stays_inside_whatever_the_labels(ooo):
    installed = install(ooo, **MIXED)
    inside = ["filesystem:write", "shell:execute", "network:write", "github:read"]
    by_name = ["network:read", "token:use", "keys:read", "repo:delete"]
    assert installed["granted_scopes"] == inside
    assert installed["granted_capabilities"] == ["state:write"]
    assert installed["missing_required_scopes"] == by_name
    assert trust(ooo, "--yes")["granted_scopes"] == inside

    refusal = ooo("probe", "go", code=1).err
    offered = next(line for line in refusal.splitlines() if line.startswith("To grant: ooo"))
    ooo(*offered.split()[3:], "--scope", "mcp")
    assert ooo("probe", "go").out == "ran\n"
    assert trust(ooo)["granted_capabilities"] == ["state:write", "mcp:read"]


def test_with_nobody_to_ask_nothing_is_granted(ooo):
    done = ooo("plugin", "install", write_plugin(ooo.root, **MIXED), "--json", input="y\n" * 9)
    assert (done.json["granted_scopes"], done.json["granted_capabilities"]) == ([], [])
    for words in ("send data to and receive it from ANY host", "a label only", "OUTSIDE the"):
        assert words in done.err
    assert "--scope" in ooo("plugin", "trust", "probe", code=2).err


def test_at_a_terminal_the_risky_ones_are_asked_one_by_one(ooo):
    child = ooo.on_terminal("plugin", "install", write_plugin(ooo.root, **MIXED))
    answers = {
        "Install probe and grant": "y",
        "network:read (required)": "",
        "token:use (required)": "y",
        "keys:read (required)": "n",
        "repo:delete (required)": "n",
        "filesystem:read (optional)": "n",
        "runtime:execute (optional)": "yes",
        "mcp:read (optional)": "maybe",
    }
    for question, answer in answers.items():
        child.expect_exact("[y/N] ")
        assert question in child.before.split("It asks to:")[-1][-300:]
        child.sendline(answer)
    assert finish(child) == 0
    row = ooo("plugin", "list", "--json").json[0]
    assert row["missing_required_scopes"] == ["network:read", "keys:read", "repo:delete"]
    assert row["granted_capabilities"] == ["state:write", "runtime:execute"]


def test_declining_installs_nothing(ooo):
    child = ooo.on_terminal("plugin", "install", write_plugin(ooo.root))
    child.expect_exact("[y/N] ")
    child.sendline("n")
    assert finish(child) == 1
    assert ooo("plugin", "list", "--json").json == []
    assert list((ooo.home / "plugins").iterdir()) == []


def test_a_manifest_cannot_move_the_cursor_or_forge_a_line(ooo):
    forged = "x\x1b[2J\r\nFORGED [y/N]\u2028FORGED\x9b1A\u202e\ud800"
    folder = write_plugin(
        ooo.root,
        description=forged,
        commands=[command(summary=forged, usage=forged, description=forged)],
        permissions=[permission("a:b", reason=forged)],
        capabilities=[{"name": "state", "access": "read", "reason": forged}],
    )
    for args in (
        ("plugin", "install", folder, "--yes"),
        ("plugin", "inspect", "probe"),
        ("probe", "--help"),
        ("probe", "go", "--help"),
        ("--help",),
    ):
        done = ooo(*args)
        text = done.out + done.err
        assert "FORGED" in text
        assert not set(text) & set("\x1b\x9b\u2028\u202e")
        assert not any(line.lstrip().startswith("FORGED") for line in text.splitlines())


def test_a_bad_trust_changes_nothing(ooo):
    install(ooo, permissions=[permission("filesystem:read", required=False)])
    before = (ooo.home / "trust/probe/trust.json").read_text()
    for flags, code, message in [
        (("--scope", "filesystem:raed"), 2, "Did you mean `filesystem:read`?"),
        (("--allow-write", ooo.home / "trust"), 1, "No plugin may reach"),
    ]:
        done = ooo("plugin", "trust", "probe", "--scope", "filesystem:read", *flags, code=code)
        assert message in done.err
    assert (ooo.home / "trust/probe/trust.json").read_text() == before


def test_disabling_outlives_a_reinstall(ooo):
    install(ooo, permissions=[permission("filesystem:read")])
    assert ooo("plugin", "disable", "probe", "--json").json["granted_scopes"] == []
    assert install(ooo, version="2.0.0")["trust_state"] == "disabled"
    assert "is disabled" in ooo("probe", "go", code=1).err
    trust(ooo)
    assert ooo("probe", "go").out == "ran\n"


def test_a_first_party_program_can_be_disabled_but_not_removed(ooo):
    (ooo.project / "seed.yaml").write_text("goal: g\nacceptance_criteria: [c]\n")
    ooo("plugin", "disable", "seed")
    assert "is disabled" in ooo("seed", "validate", "seed.yaml", code=1).err
    assert "seed" in (ooo.home / "first-party-overrides.json").read_text()
    ooo("plugin", "remove", "seed", code=2)
    ooo("plugin", "trust", "seed")
    ooo("seed", "validate", "seed.yaml")
    assert kinds(events(ooo)) == ["disabled", "failed", "enabled", "invoked", "completed"]
    assert not (ooo.home / "plugins.lock").exists()


def test_dispatch(ooo):
    show = {"main.py": "import sys; print(sys.argv[1:])"}
    commands = [command("go", "space", default=True), command("stop", "space")]
    install(ooo, "long-name", commands=commands, files=show, description="Shows its words.")
    words = ["--", "--help", "--yes", "", "a b", "$(x)"]
    assert ooo("space", "stop", *words).out == f"{['stop', *words]}\n"
    assert ooo("long-name", "stop").out == "['stop']\n"
    assert ooo("space", "other").out == "['go', 'other']\n"
    assert "space  Shows its words." in ooo("--help").out
    assert "Did you mean `space`?" in ooo("spcae", code=2).err


def test_a_missing_or_mistyped_command(ooo):
    install(ooo, commands=[command("greet")])
    assert "greet" in ooo("probe", code=2).err
    assert "Did you mean `greet`?" in ooo("probe", "gret", code=2).err


@pytest.mark.parametrize("args", [("--help",), ("plugin", "list"), ("probe", "go")])
def test_everyday_commands_import_nothing_heavy(ooo, args):
    install(ooo)
    timings = ooo(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).err.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in timings}
    assert "click" in imported
    assert not imported & {"pydantic", "jsonschema", "yaml", "rich", "tomlkit"}
    if args == ("probe", "go"):
        assert not imported & {"h11", "psutil", "shutil", "tempfile"}


def test_an_authors_words_do_not_wrap_to_the_margin(ooo):
    folder = write_plugin(ooo.root, permissions=[permission("a:b", reason="FORGED " * 14)])
    child = ooo.on_terminal("plugin", "install", folder, env={"COLUMNS": "60"})
    child.expect_exact("[y/N] ")
    theirs = [line for line in child.before.splitlines() if "FORGED" in line]
    assert len(theirs) > 1
    assert all(len(line) <= 60 and line.startswith("  ") for line in theirs)
    child.close()


def test_the_list_shows_a_capability_that_leaves_the_sandbox(ooo):
    install(ooo, capabilities=[{"name": "runtime", "access": "execute"}])
    ooo("plugin", "trust", "probe", "--scope", "runtime:execute")
    assert "runtime:execute" in ooo("plugin", "list").out
