"""Only the profile's text. Whether macOS enforces it is for the canary to find out."""

from pathlib import Path

import pytest

from ouroboros.firewall.sandbox.paths import Access
from ouroboros.firewall.sandbox.policy import Policy
from ouroboros.firewall.sandbox.seatbelt import profile


def access(writable=()):
    return Access((Path("/bin"),), writable, (), (Path("/bin/sh"), Path("/elsewhere/tool")))


def test_no_grant_allows_no_writing_forking_or_network():
    text = profile(Policy(), access(), None)
    assert "(deny default)" in text
    assert '(allow process-exec (literal "/bin/sh"))' in text
    assert not any(word in text for word in ("file-write*", "process-fork", "network", "elsewhere"))


@pytest.mark.parametrize(
    ("policy", "port", "rule"),
    [
        (Policy(may_start_programs=True), None, "(allow process-fork)"),
        (Policy(hosts=("a.test",)), 80, '(allow network-outbound (remote tcp "localhost:80"))'),
        (Policy(hosts="any"), None, '(allow network-outbound (remote ip "*:*")'),
    ],
)
def test_a_grant_adds_its_rule(policy, port, rule):
    assert rule in profile(policy, access(), port)


def test_a_folders_name_stays_a_name():
    text = profile(Policy(), access((Path('/a\\")) (allow default'),)), None)
    assert '(allow file-write* (subpath "/a\\\\\\")) (allow default"))' in text
