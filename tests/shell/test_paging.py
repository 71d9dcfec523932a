import click
import pytest

from ouroboros.shell.paging import chosen_pager, coloured_patch


@pytest.mark.parametrize(
    ("environment", "configured", "expected"),
    [
        ({"GIT_PAGER": "a", "PAGER": "c"}, "b", "a"),
        ({"PAGER": "c"}, "b", "b"),
        ({"PAGER": "c"}, None, "c"),
        ({"GIT_PAGER": "", "PAGER": "c"}, "b", None),
        ({"PAGER": "cat"}, None, None),
        ({"TERM": "dumb"}, None, None),
    ],
)
def test_the_pager_is_chosen_as_git_does(environment, configured, expected):
    assert chosen_pager(environment, configured) == expected


def test_a_removed_line_is_not_taken_for_a_heading():
    styles = {
        "diff --git a/x b/x": {"bold": True},
        "--- a/x": {"bold": True},
        "@@ -1 +1 @@": {"fg": "cyan"},
        "--- a comment": {"fg": "red"},
        "+new": {"fg": "green"},
    }
    assert list(coloured_patch(list(styles))) == [click.style(k, **v) for k, v in styles.items()]
