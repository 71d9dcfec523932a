import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import ouroboros
from ouroboros.firewall.first_party import first_party_program, first_party_programs
from ouroboros.kernel.errors import BadInput
from ouroboros.plugins.reserved_names import RESERVED_NAMES
from ouroboros.plugins.validation import SCHEMA_FILE, load_manifest
from ouroboros.shell.cli.root import _OWN_COMMANDS
from support.plugins import MANIFEST, command, entrypoint, manifest, permission, write_plugin

PROGRAMS = sorted(Path(ouroboros.__file__).parent.glob(f"programs/*/{MANIFEST}"))
READ = "plugin:lifecycle:read"


def hooked(version, name, policy="fail_open", scope=READ, required=True):
    hook = {"name": name, "entrypoint": entrypoint("true"), "failure_policy": policy}
    return {
        "schema_version": version,
        "hooks": [hook | {"permissions": [scope]}],
        "permissions": [permission(scope, required)],
    }


def test_the_published_schema_is_a_schema():
    Draft202012Validator.check_schema(json.loads(SCHEMA_FILE.read_text()))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.parent.name)
def test_first_party_manifests_are_valid(path):
    assert load_manifest(path.parent).source_type == "first_party"


def test_a_manifest_with_the_released_key_ignored_still_loads(tmp_path):
    tools = [{"tool": "go", "ignored": ["view"]}]
    folder = write_plugin(
        tmp_path,
        source={"type": "first_party"},
        entrypoint={"type": "module", "command": "probe"},
        commands=[command(mcp=tools)],
    )
    assert load_manifest(folder).commands[0].name == "go"


def test_every_command_of_ours_is_reserved():
    assert PROGRAMS
    assert {*first_party_programs(), *_OWN_COMMANDS} <= RESERVED_NAMES
    for name, program in first_party_programs().items():
        assert (program.name, program.namespace) == (name, name)
        assert first_party_program(name) == program
    assert first_party_program("config") is first_party_program("../programs/run") is None


@pytest.mark.parametrize(
    "changes",
    [
        *({"schema_version": version} for version in ("0.1", "0.2", "0.3", "0.4", "0.6", "1.0")),
        {"schema_version": "1.1", "license": "MIT", "platforms": ["linux", "macos-arm64"]},
        {"x-vendor": {}, "commands": [command(**{"x-vendor": {"a": 1}})]},
        {"permissions": [permission("a:b", hosts=["a.test"], env=["T"], read=["~/x", "docs"])]},
        {
            "programs": ["git"],
            "skills": ["skills/a"],
            "files": {"skills/a/SKILL.md": ""},
            "min_kernel_version": "0.1.0",
        },
        hooked("0.2", "before_artifact_write", "fail_closed", "any:scope"),
        hooked("0.3", "before_invocation", "fail_closed", "plugin:lifecycle:policy"),
        hooked("0.4", "before_tool_call", "fail_closed", "plugin:tool:intercept"),
        hooked("0.6", "on_rewind", scope="plugin:rewind:observe"),
        {"schema_version": "0.1", "entrypoint": entrypoint("python main.py")},
    ],
)
def test_valid(tmp_path, changes):
    assert load_manifest(write_plugin(tmp_path, **changes)).name == "probe"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"schema_version": "0.5"}, "/schema_version: must be one of"),
        ({"schema_version": 1.0}, "/schema_version: must be one of"),
        ({"version": "1.0"}, "/version: must be three numbers"),
        ({"version": "1.0.0\n"}, "/version: must be three numbers"),
        ({"permisions": []}, "/permisions: is an unknown key. Did you mean `permissions`?"),
        ({"a/b~": 1}, "/a~1b~0: is an unknown key"),
        ({"x-vendor": 1}, "/x-vendor: must be of type object"),
        ({"x-Vendor": {}}, "/x-Vendor: must be `x-`"),
        ({"source": {"type": "local_path"}}, "/source/path: is missing"),
        ({"source": {"type": "local_path", "path": "a/../.."}}, "/source/path: must be a relative"),
        ({"commands": []}, "/commands: "),
        ({"commands": [command(risk="safe")]}, "/commands/0/risk: must be one of"),
        ({"commands": [command(), command()]}, "/commands/1/name: "),
        ({"commands": [command(), command("b2", "other")]}, "/commands/1/namespace: "),
        ({"commands": [command(permissions=["a:b"])]}, "/commands/0/permissions/0: "),
        ({"commands": [command(timeout_seconds=0)]}, "/commands/0/timeout_seconds: "),
        ({"permissions": [permission("a:b"), permission("a:b", False)]}, "/permissions/1: "),
        ({"permissions": [permission("a:b", read=["../up"])]}, "/permissions/0/read/0: "),
        ({"permissions": [permission("a:b", env=["A=b"])]}, "/permissions/0/env/0: "),
        ({"programs": ["/etc/shadow"]}, "/programs/0: "),
        ({"min_kernel_version": "99.0.0"}, "/min_kernel_version: needs Ouroboros 99.0.0"),
        ({"entrypoint": {"type": "module", "command": "os"}}, "/entrypoint/type: "),
        ({"entrypoint": entrypoint("python 'x")}, "/entrypoint/command: cannot be split"),
        ({"entrypoint": entrypoint("python main.py")}, "${OUROBOROS_PLUGIN_HOME}/main.py"),
        ({"entrypoint": entrypoint("./run")}, "${OUROBOROS_PLUGIN_HOME}/run"),
        (
            {"schema_version": "0.6", "permissions": [permission("a:b", hosts=["a.test"])]},
            "/permissions/0/hosts: needs schema_version 1.0",
        ),
        (hooked("0.1", "on_error"), "/hooks: needs schema_version 0.2"),
        (hooked("0.3", "before_tool_call"), "/hooks/0/name: "),
        (hooked("0.4", "on_rewind"), "/hooks/0/name: "),
        (hooked("0.3", "on_error", required=False), "/hooks/0/permissions: "),
        (hooked("0.3", "on_error", "fail_closed"), "/hooks/0/failure_policy: "),
        (hooked("0.3", "before_invocation", "fail_closed"), "plugin:lifecycle:policy"),
        (hooked("0.3", "on_error") | {"audit": {"events": ["plugin.invoked"]}}, "/audit/events: "),
    ],
)
def test_invalid(tmp_path, changes, expected):
    with pytest.raises(BadInput) as raised:
        load_manifest(write_plugin(tmp_path, **changes))
    assert expected in raised.value.message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "line 1"),
        (b'{\n"a": 1\n"b": 2}', "line 3"),
        (b'{"name": 1, "name": 2}', "duplicate key `name`"),
        (b"[]", "the whole file: must be of type object"),
        (b'{"name": "\xe9"}', "UTF-8"),
        (b"[" * 100_000, "nested too deep"),
        (b" " * 300_000, "limit"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_manifest(ooo, content, expected):
    (ooo.project / MANIFEST).write_bytes(content)
    assert expected in ooo("plugin", "install", ".", code=2).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    text = json.dumps(manifest(description="안녕"), indent=2, ensure_ascii=False)
    (tmp_path / MANIFEST).write_text(text, encoding=encoding, newline="\r\n")
    assert load_manifest(tmp_path).description == "안녕"


def test_public_manifests_install_side_by_side(ooo, shared_data):
    paths = sorted((shared_data / "manifests").glob("*.json"))
    for path in paths:
        (ooo.project / MANIFEST).write_bytes(path.read_bytes())
        ooo("plugin", "install", ".", "--yes")
    listed = {row["name"]: row["trust_state"] for row in ooo("plugin", "list", "--json").json}
    assert listed == {path.stem: "trusted" for path in paths}
