"""python -m benchmarks PEER [PART...], where PEER is the `ouroboros` of `ouroboros-ai`."""

import sys
import tempfile
from pathlib import Path

from . import context, copies, scale, side_by_side, store, workers


def main(peer: str, *chosen: str) -> None:
    print("| Work | Ours | Against | Target | Met |\n|---|---|---|---|---|")
    # Not in /tmp, which may be in memory, where an fsync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        scratch = Path(folder)
        parts = {
            "side_by_side": side_by_side.rows(scratch, Path(peer).absolute()),
            "store": store.rows(scratch),
            "scale": scale.rows(scratch),
            "workers": workers.rows(scratch),
            "copies": copies.rows(scratch),
            "context": context.rows(scratch),
        }
        for name in chosen or parts:
            for *cells, is_met in parts[name]:
                print("|", " | ".join([*cells, "yes" if is_met else "NO"]), "|", flush=True)


main(*sys.argv[1:])
