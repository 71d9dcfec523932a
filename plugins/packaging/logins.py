"""The user's login to a private server: a token in a variable, or an entry of `.netrc`.

A login is read when it is needed, and stored nowhere. It goes only to the server that the user
named, and never over an unencrypted connection that leaves this machine.
"""

import base64
import io
import netrc
import os
import re
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ...kernel.errors import BadInput, Refused
from ...kernel.redaction import learn_secrets
from ...kernel.redaction.known import SHORTEST_VALUE

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def check_token_use(url: str, variable: str) -> None:
    # What was typed is not repeated, since it may be the token itself.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable) or variable not in os.environ:
        raise BadInput(
            "--token-env takes the name of a variable that is set, and not the token.",
            "Like this: --token-env ACME_TOKEN",
        )
    if not _is_private(_parts(url)):
        raise BadInput("A token is sent only to an https:// address.")


def authorization(url: str, token_variable: str = "") -> str | None:
    """The header's value for this URL. None if there is no login, or the URL holds its own."""
    parts = _parts(url)
    if not _is_private(parts):
        return None
    if token_variable:
        return f"Bearer {_token(token_variable)}"
    login = None if parts.password else _netrc_logins()[0].get(parts.hostname or "")
    return _basic(*login) if login and parts.username in (None, login[0]) else None


@contextmanager
def git_login(url: str, token_variable: str) -> Generator[dict[str, str]]:
    """Variables for git, since its arguments are public."""
    parts = _parts(url)
    hides_netrc = parts.scheme in ("http", "https") and not _git_may_read_netrc(parts)
    if token_variable and _is_private(parts):
        login = _basic("x-access-token", _token(token_variable))
    else:
        login = authorization(url) if hides_netrc else None
    with _home_without_netrc() if hides_netrc else nullcontext(dict[str, str]()) as home:
        yield home | (_git_header(parts, login) if login else {})


def login_advice(*, was_sent: bool) -> str:
    if was_sent:
        return "It may not accept your login. Check the token, or your .netrc."
    return _netrc_logins()[1] or (
        "If it is private, put your login in ~/.netrc, "
        "or add the marketplace with --token-env VARIABLE."
    )


def _git_may_read_netrc(url: SplitResult) -> bool:
    """Git sends a `default` login to any host, and any login unencrypted. It may ignore $NETRC."""
    if not _is_private(url) or os.environ.get("NETRC"):
        return False
    try:
        return not re.search(rb"(?im)^(?!\s*#).*\bdefault\b", (Path.home() / ".netrc").read_bytes())
    except OSError:
        return True


@contextmanager
def _home_without_netrc() -> Generator[dict[str, str]]:
    """Git has no setting against `.netrc`, and its credential helpers need the rest of the home."""
    with TemporaryDirectory() as home:
        for each in Path.home().glob("*"):
            if each.name != ".netrc":
                Path(home, each.name).symlink_to(each)
        yield {"HOME": home, "NETRC": os.devnull}


def _git_header(url: SplitResult, login: str) -> dict[str, str]:
    origin = f"{url.scheme}://{url.netloc.rpartition('@')[2]}/"
    settings = {
        f"http.{origin}.extraHeader": f"Authorization: {login}",
        # After a redirect, git would send the header to the new host too.
        f"http.{origin}.followRedirects": "false",
    }
    given = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), start=first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables | ({"no_proxy": "*"} if url.scheme == "http" else {})


def _parts(url: str) -> SplitResult:
    try:
        return urlsplit(url.removeprefix("git+"))
    except ValueError:
        return urlsplit("")


def _is_private(url: SplitResult) -> bool:
    return url.scheme == "https" or (url.scheme == "http" and url.hostname in THIS_MACHINE)


def _token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not token:
        raise Refused(f"The marketplace's token is missing: {variable} is not set.", "Set it.")
    if not re.fullmatch(r"[!-~]+", token):
        raise BadInput(f"{variable} holds a space or a character outside ASCII, as no token does.")
    _keep_from_output(token)
    return token


def _basic(user: str, password: str) -> str:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    _keep_from_output(password, encoded)
    return f"Basic {encoded}"


def _keep_from_output(*values: str) -> None:
    learn_secrets(each for each in values if len(each) >= SHORTEST_VALUE)


def _netrc_logins() -> tuple[dict[str, tuple[str, str]], str]:
    """By host, and what is wrong with the file. A broken one must not stop public downloads."""
    path = Path(os.environ.get("NETRC") or Path.home() / ".netrc")
    try:
        hosts = _parsed_netrc(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}, ""
    except OSError as error:
        return {}, f"{path} was not used: {error.strerror}."
    except (netrc.NetrcParseError, ValueError):
        # The parser's own message quotes the word that it met, which may be a password.
        return {}, f"{path} was not used: it is not UTF-8 lines of `machine H login U password P`."
    # The `default` entry is for any host, and so for any that a project's pins name.
    return {
        host.lower(): (user, password)
        for host, (user, _, password) in hosts.items()
        if host != "default" and password
    }, ""


def _parsed_netrc(text: str) -> dict[str, tuple[str, str, str]]:
    """The library's public way in takes only a path, and fails on a byte order mark."""
    parser: Any = netrc.netrc(os.devnull)
    parser._parse(".netrc", io.StringIO(text), False)
    return parser.hosts
