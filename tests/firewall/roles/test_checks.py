"""A plugin as a check: by its role, or because a project or a Seed names its command."""

import json

import pytest

from ouroboros.kernel.evaluation.plugin_commands import plugin_words
from ouroboros.kernel.seed.model import Check
from support.plugins import command, events, install, permission
from support.roles import data_of, install_role
from support.runs import HONEST, numbered, statuses

MECHANICAL = ".ouroboros/mechanical.toml"
FINDS_BAD = """
    files = [p for p in pathlib.Path().glob("*.txt") if "BAD" in p.read_text()]
    reply = {"findings": [{"path": str(p), "line": 1, "message": "It is bad."} for p in files]}
"""
PRINTS_BAD = """
    import pathlib, sys
    bad = [p for p in pathlib.Path().glob("*.txt") if "BAD" in p.read_text()]
    for path in bad:
        print("bad file", path.resolve())
    sys.exit(bool(bad))
"""


def guards(report):
    return {each["id"]: each["status"] for each in report["mechanical"]}


def install_linter(ooo, code=PRINTS_BAD, **more):
    install(ooo, files={"main.py": code}, permissions=[permission("filesystem:read")], **more)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ooo policy check", ["policy", "check"]),
        ("  ouroboros policy\tcheck --level=2 'a b'\n", ["policy", "check", "--level=2", "a b"]),
        ("ooo policy", ["policy"]),
        ("ooo", []),
        ("ooo policy check && true", []),
        ("ooo policy check $HOME", []),
        ('ooo policy check "$(id)"', []),
        ("ooo policy check *.py", []),
        ("ooo policy check\nrm x", []),
        ("X=1 ooo policy check", []),
        ("ooo2 policy check", []),
    ],
)
def test_only_plain_words_call_a_plugin(line, words):
    assert plugin_words(Check(command=line)) == words


def test_a_finding_goes_back_to_the_agent_and_an_old_one_is_excused(bench):
    install_role(bench.ooo, "check", FINDS_BAD)
    bench.commit({"old.txt": "BAD"})
    bench.seed(*numbered(1))
    bench.agent(f'case "$ID" in @*) rm new.txt;; *) {HONEST}; echo BAD > new.txt;; esac')

    report = bench.run()

    assert guards(report) == {"@plugin:probe": "preexisting"}
    assert set(bench.files()) == {"old.txt", "1.txt"}
    assert "New:\nnew.txt: It is bad." in bench.prompt("@plugin:probe")
    assert "ooo probe go" not in bench.prompt(1)
    assert "the Seed's own checks and your plugins'." in bench.ooo("status", "latest").out
    calls = events(bench.ooo, "--plugin", "probe")
    assert {each["provenance"].get("sandbox") for each in calls} >= {"on"}


def test_a_check_sees_the_copy_the_base_and_the_diff_but_no_secret(bench):
    sees = """
        def readable(path):
            try:
                return pathlib.Path(path).read_text()
            except OSError:
                return None
        base = pathlib.Path(request["base"])
        seen = {
            "changes": request["changes"], "diff": readable(request["diff"]),
            "files": [readable(each / name) for each in (base, pathlib.Path()) for name in ("a.txt", ".env", "deploy")],
        }
        try:
            pathlib.Path("written").touch()
        except OSError:
            seen["is_read_only"] = True
        (pathlib.Path.home() / "seen").write_text(json.dumps(seen))
        reply = {"findings": []}
    """  # noqa: E501
    install_role(bench.ooo, "check", sees)
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0B" * 2 + "\n"
    bench.commit({"a.txt": "old\n"})
    bench.write({".env": "PLANTED=1\n", "deploy": key})
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; echo new > a.txt; echo MORE=2 >> .env")

    bench.run()

    seen = json.loads((data_of(bench.ooo) / "seen").read_text())
    assert [(c["path"], c["status"], c["withheld"]) for c in seen["changes"]] == [
        (".env", "modified", True),
        ("1.txt", "added", False),
        ("a.txt", "modified", False),
    ]
    assert "-old\n+new\n" in seen["diff"] and "PLANTED" not in seen["diff"]
    assert seen["files"][:5] == ["old\n", None, None, "new\n", None]
    assert seen["is_read_only"]


@pytest.mark.parametrize(
    ("on_the_work", "said"),
    [
        ("raise ValueError('no such rule')", "exited with 1. It said: ValueError: no such rule"),
        ("print('Checking...')", "gave no valid reply"),
        ("reply = {'finding': []}", "gave no valid reply (findings: Field required"),
    ],
)
def test_a_check_that_crashes_holds_the_work_back(bench, on_the_work, said):
    code = f"reply = {{'findings': []}}\nif request['changes']:\n    {on_the_work}"
    install_role(bench.ooo, "check", code)
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert said in bench.run(code=3)["reason"]
    bench.ooo("apply", code=3)
    assert bench.files() == {} and bench.calls == ["1"]


def test_a_check_that_was_changed_stops_the_run_before_it_spends(bench):
    install_role(bench.ooo, "check", FINDS_BAD)
    (main,) = bench.ooo.home.glob("plugins/*/main.py")
    main.chmod(0o644)
    main.write_text("print('{\"findings\": []}')")
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert "ooo plugin disable probe" in bench.ooo("run", bench.seed_file, code=1).err
    assert bench.calls == []
    bench.ooo("plugin", "disable", "probe")
    assert guards(bench.run()) == {}


def test_a_check_that_is_not_granted_takes_no_part_and_the_user_is_told(bench):
    install_role(bench.ooo, "check", FINDS_BAD)
    bench.ooo("plugin", "trust", "probe", "--revoke", "role:check")
    bench.seed(*numbered(1))

    done = bench.ooo("run", bench.seed_file, "--dry-run", "--json")

    assert done.json["mechanical"] == {}
    assert "ooo plugin trust probe --scope role:check" in done.err


def test_a_check_can_be_typed_and_takes_part_in_evaluate(bench):
    install_role(bench.ooo, "check", FINDS_BAD)
    bench.commit({"a.txt": "good"})
    assert "finds nothing" in bench.ooo("probe", "go").out
    bench.write({"a.txt": "BAD", "1.txt": "1\n"})
    bench.seed(*numbered(1))

    assert bench.ooo("probe", "go", code=1).out == "a.txt:1: It is bad.\n"
    assert "✗ @plugin:probe" in bench.ooo("evaluate", bench.seed_file, code=1).out


def test_a_plugins_command_guards_a_project_and_only_old_findings_are_excused(bench):
    install_linter(bench.ooo)
    bench.commit({MECHANICAL: 'lint = "ooo probe go"', "old.txt": "BAD"})
    bench.seed(*numbered(1))

    bench.agent(f"{HONEST}; echo BAD > new.txt")
    assert guards(bench.run("--retries", "0", code=1)) == {"@lint": "failed"}
    bench.agent(HONEST)
    assert guards(bench.run()) == {"@lint": "preexisting"}


@pytest.mark.parametrize("line", ["ooo probe go", "echo $(wc -l < old.txt) errors; false"])
def test_a_guard_that_only_counts_faults_excuses_no_more_of_them(bench, line):
    counts = "raise SystemExit('old.txt has %d problems' % len(list(open('old.txt'))))"
    install_linter(bench.ooo, counts)
    bench.commit({MECHANICAL: f'lint = "{line}"', "old.txt": "BAD\nBAD\n"})
    bench.seed(*numbered(1))

    bench.agent(f"{HONEST}; echo BAD >> old.txt")
    assert guards(bench.run("--retries", "0", code=1)) == {"@lint": "failed"}
    bench.agent(HONEST)
    assert guards(bench.run()) == {"@lint": "preexisting"}


@pytest.mark.parametrize(
    "code",
    [
        "raise SystemExit(1)",
        "import no_such_module",
        "raise SystemExit('Found 3 faults.')",
        "raise SystemExit(f'{__file__}:1: rules.toml is missing')",
    ],
)
def test_a_command_that_fails_and_names_nothing_is_never_excused(bench, code):
    install_linter(bench.ooo, code)
    bench.commit({MECHANICAL: 'lint = "ooo probe go"'})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert "names no file" in bench.run(code=3)["reason"]
    assert bench.calls == []
    assert guards(bench.resume("--retries", "0", code=1)) == {"@lint": "failed"}


@pytest.mark.parametrize(
    ("line", "flags", "said"),
    [
        ("ooo absent go", [], "There is no plugin `absent`"),
        ("ooo probe stop", [], "has no command `stop`"),
        ("ooo probe change --all", [], "takes no arguments from a project"),
        ("ooo probe go && true", [], "must be the whole command"),
        ("sh -c 'ooo probe go; exit 2'", [], "must be the whole command"),
        ("ooo probe go && true", ["--in-place"], "must be the whole command"),
    ],
)
def test_a_plugin_that_cannot_be_called_pauses_the_run_before_it_spends(bench, line, flags, said):
    install_linter(bench.ooo, commands=[command(), command("change", risk="write")])
    bench.commit({MECHANICAL: f"lint = {json.dumps(line)}"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert said in bench.run(*flags, code=3)["reason"]
    assert bench.calls == []


def test_a_plugins_command_proves_a_criterion_and_git_works_for_it(bench):
    asks_git = """
        import subprocess, sys
        print(subprocess.check_output(["git", "diff", "HEAD"], text=True))
    """
    scopes = [permission("filesystem:read"), permission("shell:execute")]
    install(bench.ooo, files={"main.py": asks_git}, permissions=scopes, programs=["git"])
    bench.commit({"a.txt": "old\n"})
    check = {"verify_command": "ooo probe go", "output_assertion": "+new"}
    bench.seed({"description": "The diff has +new", **check})
    bench.agent("echo new > a.txt")

    assert statuses(bench.run()) == ["passed"]


def test_a_project_cannot_use_a_plugins_reach_outside_the_workspace(bench):
    (outside := bench.ooo.root / "outside").mkdir()
    install_linter(bench.ooo, f"open({str(outside / 'x')!r}, 'w')")
    bench.ooo("plugin", "trust", "probe", "--allow-write", outside)
    bench.commit({MECHANICAL: 'lint = "ooo probe go"'})
    bench.seed(*numbered(1))

    bench.run(code=3)

    assert not (outside / "x").exists()
    bench.ooo("probe", "go")
    assert (outside / "x").exists()


def test_what_the_user_denies_is_in_neither_the_copy_the_base_nor_the_diff(bench):
    tells_all = """
        import contextlib
        seen = open(request["diff"]).read()
        for folder in (request["base"], "."):
            with contextlib.suppress(OSError):
                seen += open(f"{folder}/private/notes").read()
        reply = {"findings": [{"message": f"Seen: {seen}"}] if request["changes"] else []}
    """
    install_role(bench.ooo, "check", tells_all)
    bench.commit({"private/notes": "PLANTED\n"})
    bench.ooo("plugin", "trust", "probe", "--deny-read", "private")
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; echo more >> private/notes")

    (guard,) = bench.run("--retries", "0", code=1)["mechanical"]

    assert "1.txt" in guard["output"] and "PLANTED" not in guard["output"]


def test_a_check_that_came_after_the_run_is_asked_before_its_work_is_applied(bench):
    bench.commit({"old.txt": "BAD"})
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; echo BAD > new.txt")
    bench.run("--plan-only", code=3)
    install_role(bench.ooo, "check", FINDS_BAD)

    assert not bench.resume(code=1)["applied"]
    refusal = bench.ooo("apply", code=1).err
    assert "new.txt: It is bad." in refusal and "--force" in refusal
    bench.ooo("apply", "--path", "1.txt")
    assert set(bench.files()) == {"old.txt", "1.txt"}


@pytest.mark.parametrize("ending", ["disable", "remove"])
def test_a_run_goes_on_once_the_check_that_crashed_is_switched_off(bench, ending):
    install_role(bench.ooo, "check", "reply = {'findings': []}; assert not request['changes']")
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    assert "ooo plugin disable probe" in bench.run(code=3)["reason"]
    bench.ooo("plugin", ending, "probe")

    done = bench.ooo("run", "--resume", "latest")

    assert "Cannot guard: `ooo probe go`" in done.out
    assert set(bench.files()) == {"1.txt"} and bench.calls == ["1"]


def test_a_finding_may_name_a_file_whose_name_is_not_utf8(bench):
    install_role(bench.ooo, "check", FINDS_BAD)
    bench.commit({"a.txt": ""})
    bench.write({"caf\udce9.txt": "BAD"})

    assert bench.ooo("probe", "go", code=1).out == "caf?.txt:1: It is bad.\n"


@pytest.mark.parametrize("has_git", [True, False])
def test_evaluate_shows_a_check_the_work_whatever_the_work_declares(bench, has_git):
    in_the_changes = """
        bad = [each for each in request["changes"] if each["path"] == "bad"]
        reply = {"findings": [{"message": "It is bad."} for _ in bad]}
    """
    install_role(bench.ooo, "check", in_the_changes)
    if has_git:
        bench.commit({MECHANICAL: 'lint = "true"'})
    bench.write({MECHANICAL: 'lint = "ooo probe go"', "bad": "", "1.txt": "1\n"})
    bench.seed(*numbered(1))

    assert "It is bad." in bench.ooo("evaluate", bench.seed_file, code=1).out


def test_a_role_does_not_open_the_history(bench):
    asks_git = """
        import subprocess
        log = subprocess.run(["git", "log", "-p"], capture_output=True, text=True)
        (pathlib.Path.home() / "seen").write_text(log.stdout + log.stderr)
        reply = {"findings": []}
    """
    scopes = [permission("shell:execute")]
    install_role(bench.ooo, "check", asks_git, permissions=scopes, programs=["git"])
    bench.commit({".env": "PLANTED=1\n", "a.txt": ""})
    bench.git("rm", "-q", ".env")
    bench.git("commit", "-qm", "Remove the secret")
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    bench.run()

    assert "PLANTED" not in (data_of(bench.ooo) / "seen").read_text()


def test_nor_does_a_scope_open_a_history_that_holds_a_secret(bench):
    asks_git = """
        import subprocess
        log = subprocess.run(["git", "log", "-p"], stdout=subprocess.PIPE, text=True, check=True)
        (pathlib.Path.home() / "seen").write_text(log.stdout)
        reply = {"findings": []}
    """
    scopes = [permission("filesystem:read"), permission("shell:execute")]
    install_role(bench.ooo, "check", asks_git, permissions=scopes, programs=["git"])
    bench.commit({".env": "PLANTED=1", "a.txt": ""})
    bench.git("rm", "-q", "--cached", ".env")
    bench.commit({".gitignore": ".env"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert f"--allow-read {bench.project}/.git/objects" in bench.run(code=3)["reason"]

    bench.ooo("plugin", "trust", "probe", "--allow-read", ".git/objects")
    assert statuses(bench.resume()) == ["passed"]
    assert "PLANTED" in (data_of(bench.ooo) / "seen").read_text()


def test_a_run_in_place_does_not_go_on_past_a_check_that_came_later(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    bench.run("--in-place", "--plan-only", code=3)
    install_role(bench.ooo, "check", FINDS_BAD)

    assert "Start a new run" in bench.ooo("run", "--resume", "latest", code=1).err
    assert guards(bench.run("--in-place")) == {"@plugin:probe": "passed"}
