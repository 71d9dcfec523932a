"""How strongly a name says that its value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache

# Every name of some strength holds one of these.
NAME_KEYWORDS = (
    *("token", "secret", "pass", "pw", "key", "auth", "cred", "bearer", "cookie", "jwt"),
    *("sig", "otp", "pat", "salt", "code="),
)

PASSWORD_ENDINGS = ("password", "passwords", "passwd", "passphrase", "passcode")
_PLAIN_ENDINGS = (
    *PASSWORD_ENDINGS,
    *("secret", "apikey", "apikeys", "accesskey", "secretkey", "secretkeybase", "accountkey"),
    *("apitoken", "authtoken", "accesstoken", "refreshtoken", "bottoken", "secrettoken"),
)
_USUAL_ENDINGS = (
    *("token", "secrets", "credential", "credentials", "authorization", "bearer", "cookie"),
    *("jwt", "privatekey", "keydata"),
)
# These count as whole words only: `bypass` and `compat` name no secret.
_USUAL_LAST_WORDS = {"auth", "oauth", "pass", "pwd", "pw", "pat", "creds", "otp"}
_ABOUT_A_SECRET = {
    *("file", "path", "dir", "url", "uri", "endpoint", "env", "stdin", "name", "id", "type"),
    *("count", "limit", "length", "usage", "policy", "reset", "page", "field", "header"),
    *("hash", "digest", "prefix", "pattern", "regex", "re", "chars", "error", "sock"),
}
_NO_SECRET_KIND = {
    *("max", "min", "public", "sort", "cache", "primary", "foreign", "partition", "idempotency"),
    *("object", "config", "issue", "project", "ac", "job", "gpg", "page", "next"),
}


class Strength(IntEnum):
    NONE = 0
    WEAK = 1
    """`key`, `token_budget`"""
    USUAL = 2
    """`token`, `auth`: a secret in settings, but often something else in code."""
    PLAIN = 3
    """`password`, `api_key`"""


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


@lru_cache(maxsize=4096)
def strength_of(name: str) -> Strength:
    if not any(keyword in name.lower() for keyword in NAME_KEYWORDS):
        return Strength.NONE
    words = words_of(name)
    if not words or name in ("PWD", "OLDPWD") or words[0] == "no":
        return Strength.NONE
    if len(words) > 1 and words[-2] in _NO_SECRET_KIND and words[-1] in ("key", "token"):
        is_bare = len(words) == 2 or words[-1] == "key"
        return Strength.NONE if is_bare else Strength.USUAL
    joined = "".join(words)
    if joined.endswith(_PLAIN_ENDINGS):
        return Strength.PLAIN
    if joined.endswith(_USUAL_ENDINGS) or words[-1] in _USUAL_LAST_WORDS:
        return Strength.USUAL
    if words[-1] in ("key", "signature", "salt"):
        return Strength.WEAK
    holds_word = "apikey" in joined or any(w in (*_PLAIN_ENDINGS, *_USUAL_ENDINGS) for w in words)
    is_a_file = "." in name and len(words[-1]) <= 4
    is_weak = holds_word and words[-1] not in _ABOUT_A_SECRET and not is_a_file
    return Strength.WEAK if is_weak else Strength.NONE
