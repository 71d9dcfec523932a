"""A confined agent's own HOME. It can read the user's home, and write only its own state.

An agent's CLI must write sessions and settings. If it wrote them in the user's home, its shell
could plant a hook that the user's next session would run. Only a refreshed login is copied back.
"""

import os
import shlex
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..files import write_atomically
from ..process.confinement import Confinement
from .logins import XDG_FOLDERS, AgentState, StateFolder, state_of, users_path

_LARGEST_SETTINGS_BYTES = 16 * 1024 * 1024
# What the user has added to their CLI. Its other folders hold conversations from other projects.
_ADDITIONS = """
    agent agents bin command commands extensions hermes-agent hooks instructions lib local mode
    modes node node_modules output-styles packages pkg plugin plugins policies prompts rules scripts
    settings skill skills steering tool tools
"""
_HISTORY = (".jsonl", ".log", ".lock", "history", ".db", ".sqlite", "-wal", "-shm")
# Each shell's last login script, and the user's own scripts of which it sources the first.
_LOGIN_SCRIPTS = {
    ".bash_profile": (".bash_profile", ".bash_login", ".profile"),
    ".profile": (".profile",),
    ".zlogin": (".zlogin",),
}
_PATH = "OUROBOROS_COPY_PATH"


class HomeAccess(NamedTuple):
    confinement: Confinement
    variables: dict[str, str]


@contextmanager
def private_home(
    home: Path, argv: Sequence[str], confinement: Confinement, search_path: str
) -> Generator[HomeAccess]:
    """`home` is filled once, and kept from turn to turn so that a session can be resumed."""
    state = state_of(argv)
    logins = {
        home / folder.path / name: Path(os.path.realpath(_users_folder(folder) / name))
        for folder in state.folders
        for name in folder.logins
        if (_users_folder(folder) / name).is_file()
    }
    confinement = confinement.widened(readable=_needed_for_reading(state), writable=logins.values())
    if not home.exists():
        _fill(home, state, confinement)
    variables = {"HOME": str(home), _PATH: search_path}
    moved = XDG_FOLDERS | {folder.moved_by: folder.path for folder in state.folders}
    variables |= {name: str(home / path) for name, path in moved.items() if os.environ.get(name)}
    before = {link: login.read_bytes() for link, login in logins.items()}
    try:
        yield HomeAccess(confinement.widened(writable=[home]), variables)
    finally:
        for link, login in logins.items():
            _save_refreshed_login(link, login, before[link])


def _fill(home: Path, state: AgentState, confinement: Confinement) -> None:
    home.mkdir(mode=0o700, parents=True)
    for folder in state.folders:
        (home / folder.path).mkdir(parents=True)
        for entry in _settings_in(_users_folder(folder)):
            if entry.is_dir() or entry.name in folder.logins:
                (home / folder.path / entry.name).symlink_to(entry.resolve())
            else:
                shutil.copy(entry, home / folder.path)
    for file in filter(Path.is_file, map(users_path, state.files)):
        shutil.copy(file, home)
    for name, usual in _LOGIN_SCRIPTS.items():
        (home / name).write_bytes(os.fsencode(_login_script(usual)))
    # These are real folders of links, so that a tool can create an entry beside the user's.
    for path in (*XDG_FOLDERS.values(), ".local", ".cache", ""):
        (home / path).mkdir(parents=True, exist_ok=True)
        for entry in _entries(users_path(path)):
            link = home / path / entry.name
            if not os.path.lexists(link) and not confinement.hides(Path(os.path.realpath(entry))):
                link.symlink_to(entry)


def _login_script(usual: Sequence[str]) -> str:
    """Some CLIs start login shells, whose scripts would put the copy's tools off the PATH."""
    own = next(filter(Path.is_file, map(users_path, usual)), None)
    first = f". {shlex.quote(str(own))}\n" if own else ""
    return f'{first}export PATH="${{{_PATH}:+${_PATH}:}}$PATH"\n'


def _needed_for_reading(state: AgentState) -> Iterator[Path]:
    """Its settings may name the user's own files by their full paths."""
    settings = [entry for folder in state.folders for entry in _settings_in(_users_folder(folder))]
    yield from settings
    named = (file for file in settings if file.stem in ("settings", "opencode") and file.is_file())
    chosen = [*os.environ, os.environ.get("OPENCODE_CONFIG_CONTENT", "")]
    text = " ".join([*chosen, *(file.read_text(errors="replace") for file in named)])
    for word, store in state.clouds:
        if word in text:
            yield users_path(store)
            yield from _named_by_variables(store)


def _named_by_variables(store: str) -> list[Path]:
    names = {
        ".aws": ["AWS_SHARED_CREDENTIALS_FILE"],
        ".azure": ["AZURE_CONFIG_DIR"],
        ".config/gcloud": ["GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"],
        ".config/gh": ["GH_CONFIG_DIR"],
    }
    return [Path(os.environ[name]) for name in names[store] if os.environ.get(name)]


def _settings_in(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_dir():
            is_wanted = entry.name in _ADDITIONS.split()
        else:
            is_small = entry.is_file() and entry.stat().st_size <= _LARGEST_SETTINGS_BYTES
            is_wanted = is_small and not entry.name.endswith(_HISTORY)
        if is_wanted:
            yield entry


def _save_refreshed_login(link: Path, login: Path, before: bytes) -> None:
    """Copies a login back if the CLI saved it by renaming, which replaced our link with a file.

    A refresh invalidates the old token, so without this the user would be logged out.
    """
    with suppress(OSError):
        is_replaced = Path(os.path.realpath(link)) == link and link.is_file()
        if is_replaced and 0 < link.stat().st_size <= _LARGEST_SETTINGS_BYTES:
            if login.read_bytes() == before != link.read_bytes():
                write_atomically(login, link.read_bytes())
            link.unlink()
            link.symlink_to(login)


def _users_folder(folder: StateFolder) -> Path:
    return users_path(folder.path, folder.moved_by)


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []
