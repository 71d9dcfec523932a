import pytest

from ouroboros.kernel.process.denials import denial_in


@pytest.mark.parametrize(
    ("line", "is_denial"),
    [
        ("bash: line 1: /srv/out: Permission denied", True),
        ("agent.sh: 5: cannot create ../out: Permission denied", True),
        ("agent.sh: 5: ../tool: Permission denied", True),
        ("touch: cannot touch '/srv/out': Permission denied", True),
        ("PermissionError: [Errno 13] Keine Berechtigung: '/srv/out'", True),
        ("npm error code EACCES", True),
        ("open /srv/out: permission denied", True),
        ("error: failed to create directory (os error 13)", True),
        ("bash: line 1: ./test.sh: Permission denied", False),
        ("sh: 1: scripts/test: Permission denied", False),
        ("FAILED tests/test_auth.py::test_permission_denied", False),
        ("    except PermissionError:", False),
        ("os error 130", False),
    ],
)
def test_a_denial_is_found_as_programs_print_it(line, is_denial):
    assert denial_in(f"before\n{line}\nafter\n".encode()) == (line if is_denial else "")
