"""Turns a GitHub issue into a Seed. It sees one host and one variable, and none of your files."""

import argparse
import json
import os
import re
import sys
import urllib.error
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

import ouroboros_plugin

API_URL = "https://api.github.com"
REFERENCE = re.compile(
    r"(?:(?:https?://)?(?P<host>[^/]+\.[^/]+|(?<=//)[^/]+)/)?(?P<repository>[\w.-]+/[\w.-]+)"
    r"(?:#|/issues/|/pull/)(?P<number>[0-9]+)(?:[/?#].*)?"
)
OPEN_TASK = re.compile(r"^[ \t]*(?:[-*+]|[0-9]+[.)]) \[ \] +(\S.*)", re.MULTILINE)
CODE_BLOCK = re.compile(r"(?ms)^ {0,3}(?P<fence>`{3,}+|~{3,}+)[^`\n]*$.*?(?:^ {0,3}(?P=fence)|\Z)")
# What a reader of the page does not see must not reach the agent, as a template's hints would.
# In code, a comment is shown.
CODE_OR_COMMENT = re.compile(rf"{CODE_BLOCK.pattern}|`[^`\n]+`|(?P<comment><!--.*?(?:-->|\Z))")
HOW_TO_LOG_IN = "set GITHUB_TOKEN and run: ooo plugin trust github-issue --scope github:read"


class Redirects(urllib.request.HTTPRedirectHandler):
    """An issue that was moved is followed, but the token stays with the server that was named."""

    def redirect_request(self, req: urllib.request.Request, *rest: Any, **named: Any) -> Any:
        moved = super().redirect_request(req, *rest, **named)
        if moved and urlsplit(moved.full_url)[:2] != urlsplit(req.full_url)[:2]:
            moved.remove_header("Authorization")
        return moved


def fetch(api_url: str, repository: str, number: str) -> dict[str, Any]:
    request = urllib.request.Request(
        f"{api_url.rstrip('/')}/repos/{repository}/issues/{number}",
        headers={
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": "ouroboros-github-issue",
        },
    )
    if token := os.environ.get("GITHUB_TOKEN", "").strip():
        request.add_header("Authorization", f"Bearer {token}")
    with urllib.request.build_opener(Redirects).open(request, timeout=30) as response:
        return json.load(response)


def explained(error: urllib.error.HTTPError) -> str:
    if error.code in (403, 429) and error.headers["x-ratelimit-remaining"] == "0":
        return f"GitHub's rate limit is used up. Wait, or {HOW_TO_LOG_IN}"
    return {
        401: "GitHub did not accept GITHUB_TOKEN.",
        404: f"There is no such issue. If its repository is private, {HOW_TO_LOG_IN}",
        410: "That issue was deleted.",
    }.get(error.code, f"The request was answered with status {error.code}.")


def seed_for(issue: dict[str, Any]) -> dict[str, Any]:
    """An issue is a stranger's text, so none of it becomes a command."""
    written = (issue["body"] or "").replace("\r\n", "\n")
    body = CODE_OR_COMMENT.sub(lambda found: "" if found["comment"] else found[0], written).strip()
    tasks = [task.strip() for task in OPEN_TASK.findall(CODE_BLOCK.sub("", body))]
    return {
        "goal": f"{issue['title']}\n\n{body}".strip(),
        "acceptance_criteria": tasks or [f"The issue is resolved: {issue['title']}"],
        "metadata": {"source": issue["html_url"]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="ooo github-issue")
    command = parser.add_subparsers(required=True).add_parser("seed")
    command.add_argument("issue")
    command.add_argument("--api-url", default=API_URL)
    arguments = parser.parse_args()
    reference = REFERENCE.fullmatch(arguments.issue.strip())
    if not reference:
        command.error("write the issue as OWNER/REPO#NUMBER, or give its address")
    host = (reference["host"] or "github.com").lower().removeprefix("www.")
    if host != "github.com" and arguments.api_url == API_URL:
        # On github.com, that name is somebody else's repository.
        command.error(f"that issue is not on github.com. Add --api-url https://{host}/api/v3")
    try:
        issue = fetch(arguments.api_url, reference["repository"], reference["number"])
    except urllib.error.HTTPError as error:
        sys.exit(explained(error))
    except (OSError, ValueError, HTTPException) as error:
        sys.exit(f"Could not get the issue from {arguments.api_url}: {error}")
    if "pull_request" in issue:
        sys.exit("That is a pull request, not an issue.")
    seed = seed_for(issue)
    ouroboros_plugin.connect().handoff.seed(seed)
    print(
        f"Issue {issue['number']} is {issue['state']}. Criteria: {len(seed['acceptance_criteria'])}"
    )


if __name__ == "__main__":
    main()
