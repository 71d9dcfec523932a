"""Learns the values in a project's secret files, which a check may be lent and then print."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..home import is_no_project
from .known import is_telling, learn_secrets, secrets_among, secrets_inside
from .names import strength_of, words_of
from .secret_files import has_secret_name, is_program
from .values import is_stand_in, looks_random

MAX_ENTRIES = 100_000
MAX_FILE_BYTES = 256_000
# A longer list is data, such as the common passwords that a validator refuses.
MAX_VALUES_A_FILE = 500

_NOT_THE_USERS = {".git", "node_modules", "site-packages", "__pycache__"}
_QUOTED = r""""(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^']*+)'"""
_PAIR = (
    r"""(?m)(?<![\w.-])(?P<name>[\w.-]++)["']?[ \t]*+(?:=>?|:(?!//))[ \t]*+"""
    rf"(?:{_QUOTED}|(?P<bare>[^\s{{\[][^\r\n]*+))"
)
_NETRC_PASSWORD = r"(?<!\S)password[ \t]+([^\s=:]\S*)"
_PGPASS_PASSWORD = r"(?m)^[^:\s]+:(?:\d+|\*):[^:\s]+:[^:\s]+:(\S+)"
# The last words of names whose values the project's code and output rightly hold.
_SETTING_WORDS = """
    name names host hostname domain port env environment mode level region zone model version type
    user username email from path dir file folder bucket database db schema table module class
    driver engine backend provider locale lang timezone tz format prefix image tag branch queue
    project app title description scope scopes origins hosts algorithm kind namespace commit sha
"""


def learn_project_secrets(folder: Path) -> None:
    if is_no_project(folder):
        return
    for path in _secret_files(folder):
        with suppress(OSError):
            if path.stat().st_size <= MAX_FILE_BYTES:
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                if not is_program(path.name, text):
                    # A local database's password is often the project's name.
                    learn_secrets(each for each in secrets_in(text) if each not in str(folder))


def secrets_in(text: str) -> set[str]:
    """Of a file in a usual format: dotenv, INI, TOML, YAML, JSON, PEM, or a bare token."""
    found = secrets_inside(text) | _unnamed(text)
    pairs = list(_pairs(text))
    for name, value in pairs:
        found |= secrets_among({name: value})
        if not strength_of(name) and _is_secret_by_company(name, value):
            found.add(value)
    # With `DB_USER=shop` and `DB_PASSWORD=shop`, the word is no secret.
    found -= {value for name, value in pairs if _names_a_setting(name) and not looks_random(value)}
    if len(found) > MAX_VALUES_A_FILE:
        return set(sorted(filter(looks_random, found))[:MAX_VALUES_A_FILE])
    return found


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    for pair in re.finditer(_PAIR, text):
        if bare := pair["bare"]:
            yield pair["name"], re.split(r"\s#", bare)[0].strip()
        else:
            value = pair["double"] or pair["single"] or ""
            yield pair["name"], value
            if "\\" in value:
                yield pair["name"], re.sub(r"\\(.)", r"\1", value.replace("\\n", "\n"))


def _unnamed(text: str) -> set[str]:
    """The lines of a key, a file that holds one password, and the formats without `=`."""
    lines = [line.strip() for line in text.split("\n")]
    words = [line for line in lines if re.fullmatch(r"[^\s=:#\[<-][^\s=:]*=*(?<![,;{])", line)]
    words += re.findall(_NETRC_PASSWORD, text) + re.findall(_PGPASS_PASSWORD, text)
    words = [word for word in words if not re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+=?|[A-Z]+=", word)]
    random = filter(looks_random, re.findall(r"[\w+-]{24,}", text)) if "://" in text else ()
    return {word for word in words if is_telling("password", word)} | set(random)


def _names_a_setting(name: str) -> bool:
    return not strength_of(name) and "".join(words_of(name)[-1:]) in _SETTING_WORDS.split()


def _is_secret_by_company(name: str, value: str) -> bool:
    """Its name does not tell, but the file that it is in does."""
    if _names_a_setting(name) or len(value) < 8 or re.search(r"\s", value):
        return False
    if looks_random(value):
        return True
    is_plain = re.fullmatch(
        r"[a-z0-9]{1,10}(?:[_-][a-z0-9]{1,10})?|[a-z]{1,15}|[A-Z_]{1,15}|(?:[A-Z][a-z]+)+|[\d.:TZ+-]+"
        r"|[a-z0-9@_-]+(?:[.,:/][a-z0-9@_-]+)+",
        value,
    )
    return not is_plain and not is_stand_in(value)


def _secret_files(folder: Path) -> Iterator[Path]:
    """Ignored ones too, those nearest the top first."""
    waiting, seen = deque([""]), 0
    while waiting and seen < MAX_ENTRIES:
        parent = waiting.popleft()
        with suppress(OSError), os.scandir(folder / parent) as entries:
            for entry in entries:
                seen += 1
                if entry.is_dir(follow_symlinks=False):
                    waiting += [] if entry.name in _NOT_THE_USERS else [f"{parent}{entry.name}/"]
                elif has_secret_name(parent + entry.name) and entry.is_file():
                    yield Path(entry.path)
