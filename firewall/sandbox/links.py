"""The places that a path leads through. They are strings, since there may be very many."""

import os
from collections.abc import Iterator

MOST_LINKS = 40


def places_on_the_way(path: str) -> list[str]:
    """Each link that `path` passes through, and where it ends, whether or not that exists."""
    links: list[str] = []
    place, waiting = "/", path.split("/")[::-1]
    while waiting and len(links) < MOST_LINKS:
        step = os.path.normpath(os.path.join(place, waiting.pop()))
        try:
            target = os.readlink(step)
        except OSError:
            place = step
            continue
        links.append(step)
        place = "/" if target.startswith("/") else place
        waiting += target.split("/")[::-1]
    return [*links, place]


def lineage(place: str) -> Iterator[str]:
    """The place, and then each folder above it."""
    while place:
        yield place
        place = place.rpartition("/")[0]
    yield "/"
