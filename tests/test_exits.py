"""Text leaves by a few places, each of which calls the redactor. No other may be added unseen."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

import ouroboros

ROOT = Path(ouroboros.__file__).parent
LAYERS = ("kernel", "plugins", "firewall", "programs", "shell")

# By a pattern of calls, the only modules that may make them.
EXITS = {
    r"print\(|click\.s?echo|sys\.std(out|err)\.|traceback\.print|warnings\.warn|[\w.]*Console\(": {
        "shell/output.py",
        "shell/live_tree.py",
        "firewall/jobs/running.py",
        # Fixed texts, and a file's name.
        "shell/cli/author_commands.py",
        "shell/cli/completion.py",
        "shell/cli/download_bar.py",
    },
    r"logging\.(?!NullHandler|getLogger\('\w+'\)($|\.addHandler\(logging\.NullHandler))": set(),
    # The others wrap a back end that the first then calls.
    r".*backend\.answer\(": {
        "kernel/runtimes/model.py",
        "kernel/runtimes/budget.py",
        "firewall/calls/questions.py",
    },
    r"(aiosqlite|sqlite3|psycopg\S*)\.connect\(": {
        "kernel/store/sqlite.py",
        "kernel/store/postgres/connection.py",
        # A search index in memory, of text that is redacted already.
        "programs/survey/ranking.py",
    },
    r"[\w.]*\.open\('ab'": {"kernel/runtimes/headless.py", "kernel/process/detached.py"},
    r"types\.(CallToolResult|TextContent)\(": {"shell/mcp/replies.py"},
    # Each of these has a comment that says why its text must stay as it is.
    r"Verbatim\(|with_texts\(\w+, Verbatim": {
        "programs/run/request.py",
        "kernel/jobs/report.py",
        "plugins/signer.py",
        "programs/run/receipt/__init__.py",
        "programs/run/report/writing.py",
        "programs/status/diff/patches.py",
        "programs/interview/seed/generating.py",
        "shell/cli/marketplace_views.py",
        "shell/hosts/hooks.py",
        "shell/mcp/execution.py",
    },
}


@cache
def calls():
    return [
        (path.relative_to(ROOT).as_posix(), ast.unparse(node))
        for layer in LAYERS
        for path in (ROOT / layer).rglob("*.py")
        # The catalog holds plugins, which run in a sandbox like any other.
        if not path.is_relative_to(ROOT / "plugins/catalog")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
    ]


@pytest.mark.parametrize(
    "pattern", EXITS, ids=["terminal", "logging", "model", "store", "log", "mcp", "verbatim"]
)
def test_no_path_goes_around_the_redactor(pattern):
    assert {module for module, call in calls() if re.match(pattern, call)} == EXITS[pattern]
