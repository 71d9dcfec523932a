"""Posts a message to a webhook when a run stops."""

import argparse
import json
import sys
import time
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

WEBHOOK_FILE = Path.home() / "webhook.json"
STYLES = {"hooks.slack.com": "slack", "discord.com": "discord", "ntfy.sh": "ntfy"}
ENDINGS = {"completed": "passed", "failed": "did not pass", "cancelled": "was cancelled"}
MOST_CRITERIA_NAMED = 5
RETRY_SECONDS = (2, 10)


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """Followed, a post would become a GET, which succeeds and delivers nothing."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def short(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def message_of(run: dict[str, Any]) -> str:
    passed = sum(each["status"] == "passed" for each in run["criteria"])
    ending = ENDINGS.get(run["status"], "is paused")
    counted = f"{passed} of {len(run['criteria'])} criteria passed"
    lines = [f"{run['project']}: the run {ending} ({counted}).", short(run["goal"], 200)]
    lines += [short(run["reason"], 300)] if run["reason"] else []
    unmet = [each for each in run["criteria"] + run["mechanical"] if each["status"] == "failed"]
    lines += [f"✗ {short(each['description'], 120)}" for each in unmet[:MOST_CRITERIA_NAMED]]
    step = "run --resume" if run["status"] == "paused" else "status"
    return "\n".join([*lines, f"ooo {step} {run['session_id']}"])


def body_of(style: str, message: str, notice: dict[str, Any]) -> tuple[bytes, str]:
    """A goal may be a stranger's text, so it must mention nobody and link to nothing."""
    if style == "ntfy":
        return message.encode(), "text/plain; charset=utf-8"
    escaped = message.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    as_code = "```\n" + message.replace("`", "'") + "\n```"
    bodies: dict[str, dict[str, Any]] = {
        "slack": {"text": escaped, "mrkdwn": False, "unfurl_links": False},
        "discord": {"content": as_code, "allowed_mentions": {"parse": []}},
        "json": {"text": message, **notice},
    }
    return json.dumps(bodies[style]).encode(), "application/json"


def post(message: str, notice: dict[str, Any], waits: tuple[int, ...]) -> None:
    """No message of ours quotes the address, which is the webhook's password."""
    webhook: dict[str, str] = json.loads(WEBHOOK_FILE.read_bytes())
    body, kind = body_of(webhook["style"], message, notice)
    headers = {"Content-Type": kind, "User-Agent": "ouroboros-notify"}
    host = urlsplit(webhook["url"]).hostname
    for wait in (*waits, None):
        try:
            request = urllib.request.Request(webhook["url"], body, headers)
            return urllib.request.build_opener(NoRedirects).open(request, timeout=15).close()
        except urllib.error.HTTPError as error:
            problem, may_pass = f"status {error.code}", error.code == 429 or error.code >= 500
        except OSError as error:
            problem, may_pass = str(getattr(error, "reason", error)), True
        except HTTPException:
            problem, may_pass = "the exchange was not valid HTTP", True
        if wait is None or not may_pass:
            sys.exit(f"{host} did not take the message: {problem}.")
        time.sleep(wait)
    return None


def save_webhook(url: str, style: str | None) -> None:
    address = urlsplit(url.strip())
    if address.scheme not in ("http", "https") or not address.hostname:
        sys.exit("Give the webhook's whole address, starting with https://.")
    style = style or STYLES.get(address.hostname, "json")
    WEBHOOK_FILE.write_text(json.dumps({"url": url.strip(), "style": style}))
    print(f"Messages go to {address.hostname}, in the style `{style}`. Try it: ooo notify test")


def main() -> None:
    parser = argparse.ArgumentParser(prog="ooo notify")
    commands = parser.add_subparsers(dest="command", required=True)
    to = commands.add_parser("to")
    to.add_argument("url")
    to.add_argument("--style", choices=[*STYLES.values(), "json"])
    for name in ("test", "off", "listen"):
        commands.add_parser(name)
    arguments = parser.parse_args()
    if arguments.command == "to":
        save_webhook(arguments.url, arguments.style)
    elif arguments.command == "off":
        WEBHOOK_FILE.unlink(missing_ok=True)
        print("No more messages are sent.")
    elif arguments.command == "test":
        if not WEBHOOK_FILE.exists():
            sys.exit("There is no webhook yet. Name one: ooo notify to URL")
        post("Ouroboros will tell you here when a run stops.", {"event": "test"}, ())
        print("Sent.")
    elif WEBHOOK_FILE.exists():
        notice = json.load(sys.stdin)
        post(message_of(notice["run"]), notice, RETRY_SECONDS)


if __name__ == "__main__":
    main()
