"""Seeds and shell-script agents for tests of `ooo run`."""

import json
import re
import shlex
import subprocess

YES = {"reason": "The diff shows it.", "approved": True, "score": 0.95}
NO = {"reason": "The greeting is rude.", "approved": False, "score": 0.1}
APPROVE = YES | {"drift": 0, "uncertainty": 0.1, "reward_hacking_risk": 0}
REJECT = APPROVE | NO


def no_checks(prompt):
    ids = re.findall(r"^- `(\S+)`: ", prompt, re.MULTILINE)
    return {"checks": [written_check(id, None) for id in ids]}


def written_check(id, command, interface="", files=None, assertion=None):
    return {
        "criterion": id,
        "is_met": False,
        "interface": interface,
        "command": command,
        "output_assertion": assertion,
        "files": [{"path": path, "content": text} for path, text in (files or {}).items()],
    }


def step(*criteria, **more):
    plain = {"after": [], "role": "code", "terms": [], "tokens": 100, "tools": 1, "depth": 1}
    return {"criteria": criteria, **plain, **more}


# A model that plans nothing, writes no check, splits nothing and approves of all.
PLAIN_ANSWERS = {
    "Plan": {"steps": []},
    "CheckDrafts": no_checks,
    "BrokenChecks": {"broken": []},
    "Definition": {"problem": "Look closer.", "children": []},
    "CheckReview": {"reason": "It asks what the criterion asks.", "is_wrong": False},
    "Ruling": APPROVE,
}

# The agent that does as told: criterion N wants the line N in the file N.txt.
HONEST = 'for id in $ID; do echo "$id" > "$id.txt"; done'


def numbered(count):
    return [
        {"description": f"File {n} holds {n}", "verify_command": f"grep -qx {n} {n}.txt"}
        for n in range(1, count + 1)
    ]


class Bench:
    """A project, and an agent that is a shell script.

    The script has $ID (its criteria), $TRY (1 on their first call), $NOTES (a folder that
    outlasts the attempt), and `await FILE`, which waits for a file in $NOTES. One that names
    $PROJECT plays the user too, and is let into their folder.
    """

    def __init__(self, ooo):
        self.ooo = ooo
        self.notes = ooo.root / "notes"
        self.notes.mkdir()
        self.seed_file = ooo.root / "seed.json"
        ooo.env["OUROBOROS_ALLOW_WRITE"] = str(self.notes)
        ooo.env["OUROBOROS_RUNTIME"] = "command"
        ooo.env["OUROBOROS_AGENT_COMMAND"] = shlex.join(["sh", str(ooo.root / "agent.sh")])

    @property
    def project(self):
        return self.ooo.project

    def seed(self, *criteria, **sections):
        document = {"goal": "Write the files", "acceptance_criteria": criteria, **sections}
        self.seed_file.write_text(json.dumps(document))

    def allow_write(self, *paths):
        self.ooo.env["OUROBOROS_ALLOW_WRITE"] += "".join(f":{path}" for path in paths)

    def agent(self, script):
        if "$PROJECT" in script:
            self.allow_write(self.project)
        (self.ooo.root / "agent.sh").write_text(
            f"NOTES='{self.notes}'; PROJECT='{self.project}'; ID=$OUROBOROS_CRITERION\n"
            'echo "$ID" >> "$NOTES/calls"; TRY=$(grep -cxF "$ID" "$NOTES/calls")\n'
            'cat > "$NOTES/prompt $ID $TRY"\n'
            'await() { until [ -e "$NOTES/$1" ]; do sleep 0.02; done; }\n' + script
        )

    def run(self, *flags, **options):
        return self.ooo("run", self.seed_file, "--json", *flags, **options).json

    def resume(self, *flags, **options):
        return self.ooo("run", "--resume", "latest", "--json", *flags, **options).json

    @property
    def calls(self):
        path = self.notes / "calls"
        return path.read_text().splitlines() if path.exists() else []

    def prompt(self, id, attempt=1):
        return (self.notes / f"prompt {id} {attempt}").read_text()

    def write(self, files):
        for name, content in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def files(self):
        paths = (path for path in self.project.rglob("*") if path.is_file())
        names = {str(path.relative_to(self.project)): path for path in paths}
        return {
            name: path.read_bytes().decode(errors="replace")
            for name, path in names.items()
            if ".git" not in name.split("/")
        }

    def work_files(self):
        """Without the Seed that `auto` keeps."""
        return {name for name in self.files() if not name.startswith(".ouroboros/seeds/")}

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        return subprocess.run(
            ["git", *identity, *arguments],
            cwd=cwd or self.project,
            env=self.ooo.env,
            check=True,
            capture_output=True,
            text=True,
        ).stdout

    def commit(self, files, *init_flags):
        self.write(files)
        self.git("init", "-q", *init_flags)
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")


def statuses(report):
    return [criterion["status"] for criterion in report["criteria"]]


def evidence(report, index=0):
    return report["criteria"][index]["evidence"]
