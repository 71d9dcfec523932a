"""The page that shows people what a marketplace offers. It is not signed, and nothing trusts it."""

import base64
import hashlib
from pathlib import Path

import jinja2

from ...kernel.text import printable
from ..grants import asks_for_any_host, is_label, leaves_the_sandbox, needs_naming
from ..manifest import version_key
from .index import Index, ListedPermission, Release, readme_path, searchable, shown_version

CATALOG_FILE = "index.html"
_HERE = Path(__file__).parent


def render_catalog(index: Index, fingerprint: str, folder: Path) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = (_HERE / "catalog.js").read_text("utf-8")
    page = environment.get_template("catalog.html").render(
        marketplace=index.name,
        fingerprint=fingerprint,
        plugins=[_card(name, releases, folder) for name, releases in sorted(index.plugins.items())],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _card(name: str, releases: dict[str, Release], folder: Path) -> dict[str, object]:
    version = shown_version(releases)
    release = releases[version]
    others = sorted(releases.keys() - {version}, key=version_key, reverse=True)
    capabilities = [
        (each, "reaches outside the sandbox" * leaves_the_sandbox(each), leaves_the_sandbox(each))
        for each in release.capabilities
    ]
    return {
        "name": name,
        "version": version,
        "release": release,
        "words": " ".join(searchable(name, release)),
        "asks": [*map(_permission_row, release.permissions), *capabilities],
        "readme": "" if release.revoked else _readme(folder / readme_path(name, version)),
        "others": [(each, releases[each].revoked) for each in others],
    }


def _readme(path: Path) -> str:
    """Not through a link, which could put the signing key on the page."""
    is_plain = path.is_file() and not (path.is_symlink() or path.parent.is_symlink())
    return path.read_text("utf-8", errors="replace") if is_plain else ""


def _permission_row(asked: ListedPermission) -> tuple[str, str, bool]:
    """The scope, what it reaches, and whether `--yes` is too little to grant it."""
    permission = asked.permission
    notes = [
        "destructive" * asked.destructive,
        "any host" * asks_for_any_host(permission),
        *asked.hosts,
        *(f"variable {name}" for name in asked.env),
        *(f"reads {path}" for path in asked.read),
        *(f"writes {path}" for path in asked.write),
        "a label only" * is_label(permission),
        "optional" * (not asked.required),
    ]
    return asked.scope, ", ".join(filter(None, notes)), needs_naming(permission)
