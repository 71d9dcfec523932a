"""The name by which a shared store knows a home. It goes with the home if that is moved."""

import json
import os
import re
from contextlib import suppress

from ..errors import Refused
from ..files import write_atomically
from ..home import MARKER, Home

FORMAT = f"{MARKER}/1"


def machine_name(home: Home) -> str:
    """Made on first use."""
    path = home.path / "machine.json"
    if not path.exists():
        host = re.sub(r"[^A-Za-z0-9-]", "", os.uname().nodename.partition(".")[0])[:24]
        record = {"format": FORMAT, "name": f"{host or 'machine'}-{os.urandom(4).hex()}"}
        home.create()
        with suppress(FileExistsError):
            write_atomically(path, json.dumps(record).encode(), replace=False)
    with suppress(ValueError):
        match json.loads(path.read_bytes()):
            case {"format": str() as format, "name": str() as name} if format == FORMAT and name:
                return name
            case _:
                pass
    raise Refused(
        f"{path} is damaged, or from a newer release.",
        "Restore it, or upgrade Ouroboros. Without it, this home counts as a new machine.",
    )
