"""Seeds to and from text and files."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import yaml

from ..documents import DocumentError, compose, dump_yaml, line_of, place, read_text
from ..files import write_atomically
from ..home import Home
from .model import Seed
from .pitfalls import weakened_checks
from .shapes import read_seed


class LoadedSeed(NamedTuple):
    seed: Seed
    warnings: tuple[str, ...]


def load_seed(path: Path) -> LoadedSeed:
    return parse_seed(read_text(path), str(path))


def parse_seed(text: str, source: str) -> LoadedSeed:
    """Read YAML or JSON. `source` names it in errors and warnings."""
    warnings: list[str] = []

    def warn(node: yaml.Node, message: str) -> None:
        warnings.append(f"{place(source, line_of(node))}: {message}")

    try:
        root = compose(text, source)
        seed = read_seed(root, warn)
        for node, message in weakened_checks(root, text):
            warn(node, message)
    except DocumentError as error:
        raise error.in_file(source) from None
    return LoadedSeed(seed, tuple(warnings))


def dump_seed(seed: Seed) -> str:
    """YAML for a person to read and edit. Keys that hold their default are left out."""
    return dump_yaml(seed.model_dump(mode="json", exclude_defaults=True))


def save_seed(seed: Seed, home: Home, origin: str | None = None) -> Path:
    """Keep a Seed in the home folder, in a file named after its id. Nothing is overwritten.

    Where that id is taken by other content, or cannot be a file's name, the Seed gets a new one.
    """
    if origin:
        seed = seed.with_metadata(origin=origin)
    home.create()
    while True:
        content = dump_seed(seed).encode()
        path = home.seeds / f"{seed.metadata.seed_id}.yaml"
        if re.fullmatch(r"\w[\w.-]{0,99}", seed.metadata.seed_id, re.ASCII):
            try:
                write_atomically(path, content, replace=False)
                return path
            except FileExistsError:
                if path.read_bytes() == content:
                    return path
        seed = seed.with_metadata(seed_id="seed_" + hashlib.sha256(content).hexdigest()[:12])
