"""What a developer does in a project folder, outside Ouroboros.

A `user` is anything with a `project`, a folder of `tools` that is on its PATH, and an `env`.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from support.command import BIN, small_python
from support.toolchains import put_on_path

_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Test"), ("EMAIL", "test@localhost"))
}
_INSTALLED_IN_HOME = (
    ".cache/pypoetry/virtualenvs",
    ".cargo/git/checkouts",
    ".cargo/registry",
    ".local/bin",
    ".local/lib",
    ".virtualenvs",
    "conda",
    "go/pkg/mod",
)


def equip(user, *tools):
    """Only these tools and a bare Python: our own pytest must not stand in for the project's."""
    folders = user.env["PATH"].split(os.pathsep)
    ours = str(BIN), str(small_python())
    user.env["PATH"] = os.pathsep.join(each for each in folders if each not in ours)
    for name in ("python", "python3"):
        if not (user.tools / name).exists():
            (user.tools / name).symlink_to(Path(sys.executable).resolve())
    put_on_path(user, *tools)


def activate(user, environment):
    user.env["VIRTUAL_ENV"] = str(environment)
    user.env["PATH"] = f"{environment}/bin{os.pathsep}{user.env['PATH']}"


def attempt(user, script):
    return subprocess.run(
        ["sh", "-ec", script],
        cwd=user.project,
        env=user.env | _IDENTITY,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def shell(user, script):
    done = attempt(user, script)
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout


def environment_of(user):
    """A digest of each file that git ignores, and of each that is installed in the user's home."""
    listed = shell(user, "git ls-files -z --others --ignored --exclude-standard --directory")
    tops = [user.project / name for name in listed.split("\0") if name]
    tops += [Path(user.env["HOME"], name) for name in _INSTALLED_IN_HOME]
    paths = (path for top in tops for path in (top, *top.rglob("*")))
    # pnpm installs a `file:` folder by hard links, so those files are the project's own.
    tracked = (user.project / name for name in shell(user, "git ls-files -z").split("\0"))
    own = {path.lstat().st_ino for path in tracked if path.is_file()}
    there = (path for path in paths if os.path.lexists(path) and path.lstat().st_ino not in own)
    return {str(path): _digest(path) for path in there}


def changes(before, after):
    return sorted({path for path, _ in before.items() ^ after.items()})


def _digest(path):
    if path.is_symlink():
        return str(path.readlink())
    content = b"" if path.is_dir() else path.read_bytes()
    return f"{path.stat().st_mode:o} {hashlib.sha256(content).hexdigest()}"
