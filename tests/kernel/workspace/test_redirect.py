from pathlib import Path

import pytest

from ouroboros.kernel.workspace.redirect import Redirect


@pytest.mark.parametrize(
    ("old", "text", "expected"),
    [
        ("/work/app", "cd /work/app && ls '/work/app/a'", "cd /copy && ls '/copy/a'"),
        ("/work/app", "sqlite:////work/app/db -I/work/app", "sqlite:////copy/db -I/copy"),
        ("/work/app", "/work/app2 /work/app.old /other/work/app /work/app-b", None),
        ("/usr", "cd /usr; /usr/bin/a", "cd /copy; /copy/bin/a"),
        ("/usr", 'route("/usr/login"); import "@/usr/bin"; ~/usr/bin', None),
    ],
)
def test_only_the_folders_own_path_is_rewritten(old, text, expected):
    assert Redirect(Path(old), Path("/copy")).text(text) == (expected or text)
