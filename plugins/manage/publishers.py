"""The publishers whom the user knows: a name of the user's choosing for each signer."""

from collections.abc import Mapping
from pathlib import Path

from ...kernel.errors import Refused
from ...kernel.home import Home
from .. import stored
from ..marketplace.near_names import publisher_shape
from ..signer import BUILTIN, THIS_RELEASE, Signer

Publishers = Mapping[str, Signer]


def read_publishers(home: Home) -> dict[str, Signer]:
    with stored.reading(_path(home)) as document:
        listed = document.get("publishers", {})
        return {name: Signer.from_json(signer) for name, signer in listed.items()}


def write_publishers(home: Home, publishers: Publishers) -> None:
    listed = {name: publishers[name].to_json() for name in sorted(publishers)}
    stored.write(_path(home), {"publishers": listed})


def name_of(signer: Signer | None, publishers: Publishers) -> str | None:
    if signer == THIS_RELEASE:
        return BUILTIN
    return next((name for name, known in publishers.items() if known == signer), None)


def check_name_is_free(name: str, signer: Signer, publishers: Publishers) -> None:
    """No two signers may have names that could be taken for each other."""
    for other, known in {**publishers, BUILTIN: THIS_RELEASE, "Ouroboros": THIS_RELEASE}.items():
        if known != signer and publisher_shape(other) == publisher_shape(name):
            raise Refused(f"`{other}` is known already, as {known}.", "Choose another name.")


def described(signer: Signer | None, publishers: Publishers) -> str:
    if signer is None:
        return "unsigned"
    if signer == THIS_RELEASE:
        return "shipped with Ouroboros"
    name = name_of(signer, publishers)
    return f"signed by {name}, {signer}" if name else f"signed by {signer}"


def _path(home: Home) -> Path:
    # It cannot clash with a plugin's folder here, because no plugin's name has a dot.
    return home.path / "trust" / "publishers.json"
