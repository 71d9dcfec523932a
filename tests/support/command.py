"""Drives the installed `ooo` as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pexpect

from ouroboros.kernel.files import locked
from support import forks

BIN = Path(sys.executable).parent
AGENT_CLIS = ("claude", "codex", "opencode", "gemini", "copilot", "hermes", "kiro-cli")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def system_path(scratch):
    """The system's tools, less any agent CLI that the developer has installed among them."""
    folders = [Path("/usr/bin"), Path("/bin")]
    if not any((folder / name).exists() for folder in folders for name in AGENT_CLIS):
        return os.pathsep.join(map(str, folders))
    scratch.mkdir()
    tools = {tool.name: tool for folder in folders for tool in folder.iterdir()}
    for name in tools.keys() - AGENT_CLIS:
        (scratch / name).symlink_to(tools[name])
    return str(scratch)


@cache
def small_python():
    """The `bin` of a venv that has our packages by one `.pth` file, and nothing else.

    Each run borrows the Python on PATH, and would link hundreds of entries of our own venv.
    """
    folder = Path(sys.prefix, "lib", "small-python")
    with locked(folder.with_suffix(".lock")):
        ours = sysconfig.get_path("purelib")
        hook = folder / Path(ours).relative_to(sys.prefix) / "ours.pth"
        if not hook.exists():
            venv.create(folder, symlinks=True)
            for script in (folder / "bin").glob("[aA]ctivate*"):
                script.unlink()
            hook.write_text(f"import site; site.addsitedir({ours!r})\n")
    return folder / "bin"


def registry_settings():
    """What pip, uv and npm need of this environment to reach their registries."""
    wanted = re.compile(r"(?i)(pip|uv|npm_config|ssl_cert)_.*|.*(_proxy|_ca_certs|_ca_bundle)")
    return {name: value for name, value in os.environ.items() if wanted.fullmatch(name)}


def _run(argv, **options):
    return subprocess.run(argv, capture_output=True, encoding="utf-8", **options)


class Ooo:
    """A call is a fork of `preloaded.py`, unless it needs a true start of the executable."""

    def __init__(self, root, executable=BIN / "ooo"):
        self.root = root
        self.executable = str(executable)
        self.user_home = root / "home"
        self.home = self.user_home / ".ouroboros"
        self.project = root / "project"
        self.tools = root / "tools"
        for folder in (self.user_home, self.project, self.tools):
            folder.mkdir(exist_ok=True)
        (self.tools / "git").symlink_to(shutil.which("git"))
        self.env = {
            "HOME": str(self.user_home),
            "PATH": f"{self.tools}:{small_python()}:{BIN}:{system_path(root / 'system')}",
            "LANG": forks.LANG,
        }
        self.true_start = False
        self._started = []

    def can_fork(self, args, env):
        is_usual = self.executable == str(BIN / "ooo") and not self.true_start
        return is_usual and forks.suits(args, env)

    def __call__(self, *args, code=0, cwd=None, env=None, input=""):
        """Run to the end and insist on the exit code; None accepts any."""
        argv, env = [self.executable, *map(str, args)], self.env | (env or {})
        run = forks.run if self.can_fork(args, env) else _run
        done = run(argv, cwd=cwd or self.project, env=env, input=input, timeout=180)
        if done.returncode == 0:
            forks.note_true_start(args)
        report = f"exit {done.returncode}\nstdout:\n{done.stdout}\nstderr:\n{done.stderr}"
        assert code in (None, done.returncode), report
        assert "Internal error" not in done.stderr, report
        return Outcome(done.returncode, done.stdout, done.stderr)

    def start(self, *args, env=None, may_fork=False):
        """Run in the background, in a process group of its own, as a shell would.

        `may_fork` is for a test that neither signals the process nor looks at it.
        """
        argv, env = [self.executable, *map(str, args)], self.env | (env or {})
        process = subprocess.Popen(
            forks.stand_in(argv) if may_fork and self.can_fork(args, env) else argv,
            cwd=self.project,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def on_terminal(self, *args, env=None):
        return pexpect.spawn(
            self.executable,
            [str(arg) for arg in args],
            cwd=self.project,
            env=self.env | {"TERM": "xterm"} | (env or {}),
            encoding="utf-8",
            dimensions=(40, 120),
            timeout=60,
        )

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
            process.wait()
            process.stdout.close()
            process.stderr.close()
