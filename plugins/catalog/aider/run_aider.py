"""Has aider do one attempt.

It works in a mirror of the project with a git repository of its own. It needs one for its map of
the code, and a project's `.aider.conf.yml` must not choose its endpoint or its commands.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

KEYS = [f"{name}_API_KEY" for name in ("ANTHROPIC", "OPENAI", "OPENROUTER", "GEMINI", "DEEPSEEK")]
NO_KEY = (
    "aider has no key. Set one, such as ANTHROPIC_API_KEY, and grant it: "
    "ooo plugin trust aider --scope anthropic"
)
FLAGS = """
    --yes-always --no-auto-commits --no-dirty-commits --no-gitignore --no-pretty --no-stream
    --no-fancy-input --no-check-update --no-show-release-notes --no-show-model-warnings
    --no-analytics --no-detect-urls --no-suggest-shell-commands
"""
# It prints a provider's error under LiteLLM's name for it, and then exits with 0.
STATUSES = {
    "AuthenticationError": 401,
    "PermissionDeniedError": 403,
    "NotFoundError": 404,
    "RateLimitError": 429,
    "BadRequestError": 400,
    **dict.fromkeys(["APIConnectionError", "InternalServerError", "BadGatewayError"], 503),
    **dict.fromkeys(["ServiceUnavailableError", "Timeout"], 503),
}
PROVIDER_ERROR = re.compile(r"(?m)^litellm\.(\w+):.*")


def git(mirror: Path, tree: Path, *arguments: str, check: bool = True) -> bytes:
    settings = ["-c", "user.name=aider", "-c", "user.email=aider@localhost"]
    where = [f"--git-dir={mirror / '.git'}", f"--work-tree={tree}"]
    argv = ["git", *settings, *where, *arguments]
    return subprocess.run(argv, cwd=tree, capture_output=True, check=check).stdout


def make_mirror(project: Path, mirror: Path) -> None:
    subprocess.run(["git", "init", "--quiet", "--template=", str(mirror)], check=True)
    (info := mirror / ".git/info").mkdir()
    (info / "attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
    (info / "exclude").write_text(".aider*\n.env\n")
    # The sandbox keeps files that look like secrets from us.
    git(mirror, project, "add", "--all", "--ignore-errors", check=False)
    git(mirror, project, "rm", "--cached", "--force", "--ignore-unmatch", ".aider*", ".env")
    git(mirror, mirror, "checkout-index", "--all", "--index")
    git(mirror, mirror, "commit", "--quiet", "--allow-empty", "--message", "Before the work")


def copy_back(mirror: Path, project: Path) -> list[str]:
    """Returns the paths that the sandbox would not let us change."""
    git(mirror, mirror, "add", "--all")
    changed = git(mirror, mirror, "diff", "--cached", "--name-only", "--no-renames", "-z")
    refused: list[str] = []
    for path in os.fsdecode(changed).split("\0")[:-1]:
        try:
            if (mirror / path).exists():
                (project / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(mirror / path, project / path)
            else:
                (project / path).unlink()
        except PermissionError:
            refused.append(path)
    return refused


def run_aider(request: dict[str, Any], mirror: Path, scratch: Path) -> tuple[int, str]:
    """Its exit code and the end of its output, which also goes to the run's log as it comes."""
    (scratch / "prompt").write_text(request["prompt"])
    argv = ["aider", *FLAGS.split(), f"--message-file={scratch / 'prompt'}"]
    argv += [f"--analytics-log={scratch / 'events'}"]
    argv += [f"--model={request['model']}"] if request["model"] else []
    argv += ["--chat-mode=ask"] if request["read_only"] else []
    # A wide screen, or it would break its error messages into lines.
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "BROWSER": "true", "COLUMNS": "2000"}
    # Its own folder is read-only here, and compiling its libraries takes many seconds.
    cache = {"PYTHONPYCACHEPREFIX": str(Path.home() / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | quiet | cache
    last_lines: deque[str] = deque(maxlen=200)
    with subprocess.Popen(
        argv,
        cwd=mirror,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as aider:
        for line in aider.stdout or ():
            last_lines.append(line)
            print(line, end="", file=sys.stderr)
    return aider.returncode, "".join(last_lines)


def reply_for(exit_code: int, output: str, events: list[dict[str, Any]]) -> dict[str, Any]:
    answers = [each["properties"] for each in events if each["event"] == "message_send"]
    asked = sum(each["event"] == "message_send_starting" for each in events)
    usage = {
        "input_tokens": sum(each["prompt_tokens"] for each in answers),
        "output_tokens": sum(each["completion_tokens"] for each in answers),
        # It reports 0 for a model whose price it does not know.
        "cost_usd": (sum(each["cost"] for each in answers) or None) if answers else 0,
    }
    reply: dict[str, Any] = {"text": output, "usage": usage}
    if exit_code or not answers or len(answers) < asked:
        errors = list(PROVIDER_ERROR.finditer(output))
        last_line = output.strip().rpartition("\n")[2]
        status = STATUSES.get(errors[-1][1]) if errors else None
        reply["error"] = {"message": errors[-1][0] if errors else last_line, "status": status}
    return reply


def attempt(request: dict[str, Any], project: Path, scratch: Path) -> dict[str, Any]:
    # With neither, it would open a browser to sign the user up for a service.
    model, has_key = request["model"] or "", any(map(os.environ.get, KEYS))
    if not has_key and (not model or model.startswith("openrouter/")):
        return {"error": {"message": NO_KEY, "status": 401}, "usage": {"cost_usd": 0}}
    # With this file it goes by the prices that it was installed with, and fetches none.
    (prices := Path.home() / ".aider/caches").mkdir(parents=True, exist_ok=True)
    (prices / "model_prices_and_context_window.json").write_text('{"none": {}}')
    make_mirror(project, mirror := scratch / "project")
    exit_code, output = run_aider(request, mirror, scratch)
    log = scratch / "events"
    events = [*map(json.loads, log.read_text().splitlines())] if log.exists() else []
    reply = reply_for(exit_code, output, events)
    if refused := [] if request["read_only"] else copy_back(mirror, project):
        reply["text"] += f"\nThe sandbox kept these from being changed: {', '.join(refused)}"
    return reply


def main() -> None:
    if not shutil.which("aider"):
        message = "aider is not on PATH. Install it, and run: ooo plugin trust aider"
        return json.dump({"error": {"message": message, "status": 400}}, sys.stdout)
    with tempfile.TemporaryDirectory() as scratch:
        return json.dump(attempt(json.load(sys.stdin), Path.cwd(), Path(scratch)), sys.stdout)


if __name__ == "__main__":
    main()
