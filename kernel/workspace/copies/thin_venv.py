"""Makes a venv that holds no package itself, and reads those of the user's environment.

What is installed into it stays in it. Whatever led to the user's folder leads to the copy.
"""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ... import process
from ...files import remove_tree
from ..redirect import Redirect
from .own_code import OwnCode
from .python_environments import Distribution, PythonEnvironment

_HOOK = re.compile(r".*\.(pth|egg-link)|.*editable.*\.py")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")
# The first lines that pip and uv write: plain, or by way of sh where the path is long or spaced.
_SCRIPT_HEADER = re.compile(
    rb"""\#!/bin/sh\n'''exec'\ (?P<long>.*)\ "\$0"\ "\$@"\n'\ '''\n
       | \#!\ *(?P<plain>/.*/(?:python|pypy)[\d.]*t?)(?:\ +-\w+)*\ *\n""",
    re.VERBOSE,
)
_HEADER_BYTES = 1024
# Its name sorts first: the other hooks may import what it makes visible.
_BORROWING_HOOK = "!borrowed.pth"
# It holds no path, so it works in any copy, whatever that is called.
_OWN_HEADER = b"""#!/bin/sh\n'''exec' "${0%/*}/python" "$0" "$@"\n' '''\n"""
_OF_THE_INTERPRETER = ("bin", "lib", "lib64", "pyvenv.cfg", "conda-meta")
_DATA_FOLDERS = ("share", "include", "etc")
# How setuptools' hooks for namespace packages ask where they lie.
_SITE_OF_HOOK = b"sys._getframe(1).f_locals['sitedir']"


@dataclass(frozen=True)
class ThinVenv:
    environment: PythonEnvironment
    own: OwnCode
    redirect: Redirect
    place: Path
    """Where it will stand in the copy."""
    dropped: Collection[str] = ()
    """Distributions that the project no longer asks for, and must do without."""

    def make(self, folder: Path, links: Path) -> None:
        """`links` gets a link to each borrowed package, and must stay where it is."""
        environment = self.environment
        short = ".".join(environment.version.split(".")[:2])
        inside = (s for s in environment.sites if s.is_relative_to(environment.prefix or links))
        site = folder / "lib" / next((s.parent.name for s in inside), f"python{short}")
        site /= "site-packages"
        site.mkdir(parents=True)
        (folder / "lib64").symlink_to("lib")
        (folder / "pyvenv.cfg").write_bytes(os.fsencode(self._config()))
        (folder / ".gitignore").write_text("*\n")
        borrowed = [links / str(n) / "site-packages" for n in range(len(environment.sites))]
        # The last first, so that of two hooks with one name the one that Python prefers stays.
        for source, linked in reversed(list(zip(environment.sites, borrowed, strict=True))):
            self._borrow_site(source, site, linked)
        write_path_file(site / _BORROWING_HOOK, [*self._replaced_installs(), *borrowed])
        self._make_commands(folder / "bin", short)
        if environment.prefix:
            _link_data(environment.prefix, folder)

    def _config(self) -> str:
        environment = self.environment
        own = environment.prefix / "pyvenv.cfg" if environment.prefix else None
        if own and own.is_file():
            known = re.compile(r"(home|version|version_info|implementation|uv|executable) *=")
            lines = list(filter(known.match, os.fsdecode(own.read_bytes()).splitlines()))
        else:
            lines = [f"home = {environment.interpreter.parent}", f"version = {environment.version}"]
        # The system's packages come by links too, or their hooks would lead to the user's folder.
        return "\n".join([*lines, "include-system-site-packages = false", ""])

    def _replaced_installs(self) -> list[Path]:
        plain = [each for each in self.own.distributions if not each.is_editable]
        is_needed = plain or any(map(_is_strict, self._hooks()))
        folders = self.own.folders if is_needed else ()
        return [Path(self.redirect.path(str(folder))) for folder in folders]

    def _hooks(self) -> list[Path]:
        return [hook for site in self.environment.sites for hook in site.glob("__editable__*.pth")]

    def _borrow_site(self, source: Path, site: Path, linked: Path) -> None:
        linked.mkdir(parents=True)
        own = {each.metadata for each in self.own.distributions}
        left_out = {*self.own.installed_copies(), *self._dropped_files(), source / "__pycache__"}
        for entry in set(source.iterdir()) - left_out:
            if entry in own and entry.is_dir():
                self._copy_metadata(entry, site / entry.name)
            elif _HOOK.fullmatch(entry.name) and entry.is_file() and not entry.is_symlink():
                (site / entry.name).write_bytes(self._hook(entry, linked))
            elif entry.is_symlink() and self._is_in_project(entry.resolve()):
                # As Flit's `--symlink` installs.
                (site / entry.name).unlink(missing_ok=True)
                (site / entry.name).symlink_to(self.redirect.path(str(entry.resolve())))
            else:
                (linked / entry.name).symlink_to(entry)

    def _copy_metadata(self, source: Path, target: Path) -> None:
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        origin, record = target / "direct_url.json", target / "RECORD"
        if origin.is_file() and not origin.is_symlink():
            origin.write_bytes(self.redirect.content(origin.read_bytes()))
        if record.is_file() and not record.is_symlink():
            # Poetry lists whole paths, so a new install would delete the user's files.
            record.write_bytes(_with_relative_paths(record.read_bytes(), source.parent))

    def _is_in_project(self, path: Path) -> bool:
        prefix = self.environment.prefix
        is_installed = prefix is not None and path.is_relative_to(prefix)
        return path.is_relative_to(self.redirect.old) and not is_installed

    def _dropped_files(self) -> set[Path]:
        def files(distributions: Iterable[Distribution]) -> set[Path]:
            return {d.metadata.parent / entry for d in distributions for entry in d.top_entries()}

        every = self.environment.distributions
        gone = files(each for each in every if each.name in self.dropped)
        # Two distributions can share a folder, as those of a namespace do.
        return gone and gone - files(each for each in every if each.name not in self.dropped)

    def _hook(self, file: Path, linked: Path) -> bytes:
        content = file.read_bytes().replace(_SITE_OF_HOOK, ascii(str(linked)).encode())
        if file.suffix != ".pth":
            return self.redirect.content(content)
        lines = os.fsdecode(content).splitlines()
        return os.fsencode("".join(f"{self._hook_line(line, file.parent)}\n" for line in lines))

    def _hook_line(self, line: str, site: Path) -> str:
        if not line.strip() or line.startswith(("#", "import ", "import\t")):
            return self.redirect.text(line)
        path = os.path.normpath(site / line.rstrip())
        is_borrowed = self.environment.prefix and Path(path).is_relative_to(self.environment.prefix)
        return path if is_borrowed else self.redirect.path(path)

    def _make_commands(self, folder: Path, version: str) -> None:
        folder.mkdir()
        for name in ("python", "python3", f"python{version}"):
            (folder / name).symlink_to(self.environment.interpreter)
        prefix = self.environment.prefix
        for source in filter(Path.is_dir, self.environment.script_folders):
            is_own = bool(prefix) and source.parent == prefix
            for file in source.iterdir():
                command = folder / file.name
                if not os.path.lexists(command) and not _INTERPRETER.fullmatch(file.name):
                    self._make_command(file, command, is_own)

    def _make_command(self, file: Path, command: Path, is_own: bool) -> None:
        """`is_own`: it lies in the environment itself, and not among the system's programs."""
        header = _script_header(file)
        if file.name in self.own.scripts:
            source = shlex.quote(self.redirect.path(str(self.own.scripts[file.name])))
            _write_launcher(command, f'"${{0%/*}}/python" {source}' if header else source)
        elif header and (is_own or self._is_in_use(file, header)):
            script = self.redirect.content(file.read_bytes()[header.end() :])
            command.write_bytes(_OWN_HEADER + script)
            command.chmod(0o755)
        elif is_own and file.name.lower().startswith("activate") and not file.is_symlink():
            command.write_bytes(_activation(file, self.place))
        elif is_own and file.is_file() and os.access(file, os.X_OK):
            # Through a link, an installer that upgrades it would write to the user's file.
            _write_launcher(command, self._program(file))
        elif is_own:
            command.symlink_to(file)

    def _program(self, file: Path) -> str:
        is_own_code = self._is_in_project(file.resolve())
        return shlex.quote(self.redirect.path(str(file.resolve())) if is_own_code else str(file))

    def _is_in_use(self, script: Path, header: re.Match[bytes]) -> bool:
        """It runs on this Python, and the thin venv's would hide no other of its name."""
        named = Path(os.fsdecode(header["plain"] or header["long"]).strip("\"'"))
        # What pipx installs has a venv of its own, on the same interpreter.
        is_of_a_venv = (named.parent.parent / "pyvenv.cfg").is_file()
        if is_of_a_venv or named.resolve() != self.environment.interpreter:
            return False
        found, python = map(process.find_executable, (script.name, "python3"))
        shims = Path(python).parent if python else None
        return found is None or Path(found).samefile(script) or Path(found).parent == shims


def sites_of(venv: Path) -> list[Path]:
    """Of a copy's venv. Not one that a link leads to, which may lie outside the copy."""
    return [site for site in venv.glob("lib/*/site-packages") if site.resolve() == site]


def borrowed_sites(site: Path) -> list[Path]:
    hook = site / _BORROWING_HOOK
    lines = os.fsdecode(hook.read_bytes()).splitlines() if hook.is_file() else []
    return [path for path in map(Path, lines) if path.name == "site-packages" and path.is_dir()]


def write_path_file(file: Path, folders: Iterable[Path]) -> None:
    file.write_bytes(os.fsencode("".join(f"{folder}\n" for folder in folders)))


def replace_plain_install(own: OwnCode, site: Path) -> None:
    """In a copy's own environment, after a setup command has run `pip install .` there."""
    if installed := own.installed_copies():
        for path in installed:
            remove_tree(path)
        remove_tree(site / "!own.pth")
        write_path_file(site / "!own.pth", own.folders)


def _with_relative_paths(record: bytes, site: Path) -> bytes:
    def relative(found: re.Match[bytes]) -> bytes:
        folder = os.path.realpath(found[2])
        return found[1] + os.path.relpath(folder, os.fsencode(site)) + b"/"

    return re.sub(rb'(?m)^("?)(/.*)/', relative, record)


def _write_launcher(command: Path, words: str) -> None:
    command.write_bytes(os.fsencode(f'#!/bin/sh\nexec {words} "$@"\n'))
    command.chmod(0o755)


def _script_header(file: Path) -> re.Match[bytes] | None:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return _SCRIPT_HEADER.match(opened.read(_HEADER_BYTES))
    return None


def _activation(script: Path, place: Path) -> bytes:
    if script.name != "activate":
        return Redirect(script.parents[1], place).content(script.read_bytes())
    # Written anew, since the original quotes its path only if that path needs it.
    lines = [f"VIRTUAL_ENV={shlex.quote(str(place))}", 'PATH="$VIRTUAL_ENV/bin:$PATH"']
    lines += ["export VIRTUAL_ENV PATH", 'deactivate() { PATH="${PATH#*:}"; unset VIRTUAL_ENV; }']
    return os.fsencode("\n".join([*lines, ""]))


def _is_strict(hook: Path) -> bool:
    """Setuptools' strict mode imports from a tree of links, which lacks any new module."""
    target = PurePosixPath(os.fsdecode(hook.read_bytes()).strip())
    return target.name.startswith("__editable__.") and target.parent.name == "build"


def _link_data(prefix: Path, folder: Path) -> None:
    """Packages look for their data beside `sys.prefix`, and install it there."""
    # A conda environment has tens of thousands of files there.
    depth = 1 if (prefix / "conda-meta").is_dir() else 3
    for entry in prefix.iterdir():
        if entry.name in _OF_THE_INTERPRETER or os.path.lexists(folder / entry.name):
            continue
        if entry.is_dir():
            _link_below(entry, folder / entry.name, depth * (entry.name in _DATA_FOLDERS))
        elif entry.is_file() and not entry.is_symlink() and not entry.stat().st_size:
            # A Makefile's mark that the environment is up to date.
            shutil.copy2(entry, folder)


def _link_below(source: Path, target: Path, depth: int) -> None:
    """Down to that depth the folders are the copy's own, so that a package can add to them."""
    if depth and source.is_dir():
        target.mkdir()
        for child in source.iterdir():
            _link_below(child, target / child.name, depth - 1)
    elif source.name not in ("man", "doc"):
        target.symlink_to(source)
