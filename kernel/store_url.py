"""The address of a shared store, apart from its password.

The password is taken out before libpq sees the rest, since its errors quote what they cannot read.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

_URL = r"(postgres(?:ql)?://)(?:([^:/?]*?)(?::(.*))?@)?([^@?]*)(?:\?(.*))?"
# With the host left out, `USER:PASSWORD` would be taken for one, and be shown.
_HOSTS = r"(?:\[[^\]]*\]|[^:/\[]|:\d+(?=[,/]|$))*(?:/|$)"
_SECRETS = ("password", "sslpassword", "oauth_client_secret")
_FILES = ("passfile", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslcrldir", "sslkeylogfile")


class StoreUrl(NamedTuple):
    shown: str
    secrets: dict[str, str]
    """By the name that libpq has for each."""


def parse_store_url(text: str) -> StoreUrl:
    """Raises ValueError, which says what is wanted and quotes nothing."""
    found = re.fullmatch(_URL, text.strip())
    if not found or re.search(r"[/?]", found[3] or "") or not re.match(_HOSTS, found[4]):
        raise ValueError(
            "a URL such as postgresql://USER:PASSWORD@HOST/DATABASE, with %2F, %3F and %40 for "
            "any other /, ? and @"
        )
    scheme, user, password, place, query = found.groups()
    secrets, kept = {"password": unquote(password)} if password else {}, list[str]()
    for pair in filter(None, (query or "").split("&")):
        name, _, value = map(unquote, pair.partition("="))
        # A relative path would let the project's folder supply the file.
        if name in _FILES and not value.startswith("/") and value != "system":
            raise ValueError(f"a URL whose `{name}` is a path from /")
        if name.lower() in _SECRETS:
            secrets[name.lower()] = value
        else:
            kept.append(pair)
    login = f"{user.replace('@', '%40')}@" if user else ""
    return StoreUrl(f"{scheme}{login}{place}{'?' * bool(kept)}{'&'.join(kept)}", secrets)


def with_password_from(environment: Mapping[str, str], text: str) -> str:
    """libpq would read PGPASSWORD by itself, but a job is not given that variable."""
    password = environment.get("PGPASSWORD")
    if not password or "password" in parse_store_url(text).secrets:
        return text
    return f"{text}{'&' if '?' in text else '?'}password={quote(password, safe='')}"


def keep_secret(url: StoreUrl) -> None:
    """From now on, its passwords are in no output of this process, and go to no child."""
    from .process.running import withhold
    from .redaction.known import is_telling, learn_secrets

    passwords = list(filter(None, url.secrets.values()))
    withhold(passwords)
    learn_secrets(each for each in passwords if is_telling("password", each))
