"""Gets files from a web server or a git repository, within limits of time and size."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ... import __version__
from ...kernel import process
from ...kernel.errors import BadInput, OuroborosError, Refused
from ...kernel.text import one_line
from .contents import MAX_BYTES, MAX_FILES
from .logins import authorization, git_login, login_advice

if TYPE_CHECKING:
    import httpx2

MAX_SECONDS = 600
MAX_SILENT_SECONDS = 30
MAX_REDIRECTS = 10

ProgressBar = Callable[[str, int | None], AbstractContextManager[Callable[[int], object]]]
"""Takes what is fetched and its size, if known. Gives a function for the bytes so far."""

_MAX_PORT = 65_535
_BEFORE_A_PAGE = b"\xef\xbb\xbf \t\r\n"
_PAGE_FOR_A_FILE = (
    "the server answered with a web page, as some do for a missing file or to ask for a login."
)
_GIT_URL = re.compile(r"git\+[a-z]+://|ssh://|git://|[\w.-]+@[\w.-]+:|[a-z]+://.*\.git/?$", re.I)
_GIT_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.symlinks=true"),
    *("fetch.fsckObjects=true", "fetch.unpackLimit=1", "maintenance.auto=false", "gc.auto=0"),
)
# No filter runs and no line ending changes, so that a commit has one digest on every machine.
_GIT_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n"


class Unreachable(OuroborosError):
    """The transfer failed, so nothing is known about the content."""


class NotFound(Unreachable):
    pass


class TooLarge(Refused):
    def __init__(self, what: str, limit: int) -> None:
        super().__init__(f"{redacted_url(what)} is larger than the limit of {limit:,} bytes.")


def no_bar(_what: str, _size: int | None) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda _: None)


def is_web_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_git_url(text: str) -> bool:
    """Whether it can only mean git. `https://host/owner/name` may be a repository too."""
    return bool(_GIT_URL.match(text))


def redacted_url(url: str) -> str:
    """Without the login and the query, either of which may be a secret."""
    return one_line(re.sub(r"(?<=://)[^/]*@|\?.*", "", url)) if "://" in url else one_line(url)


async def download(
    url: str, target: Path, *, limit: int = MAX_BYTES, bar: ProgressBar = no_bar
) -> None:
    """Write `target`, or raise and leave nothing there."""
    try:
        with target.open("wb") as file:
            async with web_client(url) as client:
                await download_into(client, url, file, limit, bar)
    except BaseException:
        target.unlink(missing_ok=True)
        raise


def web_client(server: str, token_variable: str = "") -> "httpx2.AsyncClient":
    """It logs in to `server` alone, and follows the proxy variables and `SSL_CERT_FILE`."""
    import httpx2

    login = authorization(server, token_variable)

    async def log_in(request: httpx2.Request) -> None:
        """Called again for each redirect, which may lead to another host or port."""
        home, here = httpx2.URL(server), request.url
        if login and (here.scheme, here.host, here.port) == (home.scheme, home.host, home.port):
            request.headers["Authorization"] = login
        elif login:
            request.headers.pop("Authorization", None)

    async def check_port(request: httpx2.Request) -> None:
        """The client leaves this to the socket, whose error is none of the client's."""
        if not 0 <= (request.url.port or 0) <= _MAX_PORT:
            raise httpx2.InvalidURL(f"there is no port {request.url.port}.")

    async def stay_encrypted(response: httpx2.Response) -> None:
        goes_to = response.headers.get("location", "") if response.is_redirect else ""
        if response.url.scheme == "https" and goes_to.lower().startswith("http:"):
            raise Refused(f"{redacted_url(str(response.url))} redirects to an unencrypted address.")

    return httpx2.AsyncClient(
        headers={"User-Agent": f"ouroboros-os/{__version__}", "Accept-Encoding": "identity"},
        timeout=MAX_SILENT_SECONDS,
        follow_redirects=True,
        max_redirects=MAX_REDIRECTS,
        event_hooks={"request": [check_port, log_in], "response": [stay_encrypted]},
        # A proxy would read a login that is not encrypted.
        trust_env=not login or server.lower().startswith("https:"),
    )


async def download_into(
    client: "httpx2.AsyncClient", url: str, file: BinaryIO, limit: int, bar: ProgressBar
) -> None:
    import httpx2

    failure = f"Cannot download {redacted_url(url)}"
    try:
        async with _in_time(url), client.stream("GET", url) as response:
            if not response.is_success:
                # Object stores answer 403 for a file that they do not have.
                kind = NotFound if response.status_code in (403, 404) else Unreachable
                was_sent = "Authorization" in response.request.headers
                advice = login_advice(was_sent=was_sent) * (response.status_code in (401, 403, 404))
                raise kind(f"{failure}: the server answered {response.status_code}.", advice)
            announced = response.headers.get("content-length", "")
            size = int(announced) if announced.isdecimal() else None
            may_be_page = response.headers.get("content-type", "").startswith("text/html")
            if (size or 0) > limit and not may_be_page:
                raise TooLarge(url, limit)
            with bar(redacted_url(url).rpartition("/")[2], size) as report:
                # Not decompressed: a few compressed bytes could expand far past the limit.
                async for chunk in response.aiter_raw():
                    # Nothing that we download starts so, even where its type is given wrongly.
                    if may_be_page and chunk.lstrip(_BEFORE_A_PAGE).startswith(b"<"):
                        raise NotFound(f"{failure}: {_PAGE_FOR_A_FILE}")
                    may_be_page = may_be_page and not chunk.strip(_BEFORE_A_PAGE)
                    if response.num_bytes_downloaded > limit:
                        raise TooLarge(url, limit)
                    file.write(chunk)
                    report(response.num_bytes_downloaded)
    # A host's name that IDNA refuses gives a UnicodeError.
    except (httpx2.InvalidURL, UnicodeError) as error:
        cause = one_line(str(error), 200)
        raise BadInput(f"{redacted_url(url)} is not a valid URL: {cause}") from None
    except httpx2.TimeoutException:
        raise Unreachable(f"{failure}: no answer for {MAX_SILENT_SECONDS} s.") from None
    except httpx2.HTTPError as error:
        cause = one_line(str(error), 200).rstrip(".") or type(error).__name__
        raise Unreachable(f"{failure}: {cause}.", "Check the address and the network.") from None


@dataclass(frozen=True)
class Clone:
    """A bare, shallow copy of a remote repository. The user's own git logins apply."""

    folder: Path
    url: str
    token_variable: str = ""

    async def fetch(self, ref: str | None, bar: ProgressBar) -> str:
        """Returns the commit. Without `ref`, that of the default branch."""
        if ref is not None and not re.fullmatch(r"[^-+:*^~\s][^:*^~\s]*", ref):
            raise BadInput(f"`{one_line(ref)}` is not the name of a branch, tag or commit.")
        await self._git("init", "--quiet", "--bare", "--template=")
        remote = ("--", self.url.removeprefix("git+"))
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        async with _in_time(self.url), self._within_size(bar):
            try:
                await self._git(*fetch, "--depth=1", *remote, f"+{ref or 'HEAD'}:refs/fetched")
                wanted = "refs/fetched"
            except Unreachable:
                if not (ref and re.fullmatch(r"[0-9a-f]{7,64}", ref)):
                    raise
                # A short hash, or a server that hands out only the tips of its branches.
                await self._git(
                    *fetch, *remote, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
                )
                wanted = ref
        return (await self._git("rev-parse", "--verify", f"{wanted}^{{commit}}")).decode().strip()

    async def copy(self, commit: str, path: str, file: BinaryIO, limit: int) -> None:
        place = f"{path} in {redacted_url(self.url)}"
        fields = (await self._git("ls-tree", "--long", commit, "--", path)).split()
        if fields[1:2] != [b"blob"]:
            raise NotFound(f"There is no {place}.")
        if int(fields[3]) > limit:
            raise TooLarge(place, limit)
        await self._git("cat-file", "blob", fields[2].decode(), sink=file.write, limit=None)

    async def export(self, commit: str, target: Path) -> None:
        # A small repository can hold a huge tree, by naming one folder many times.
        listing = await self._git("ls-tree", "-r", "-t", "--long", commit, limit=MAX_FILES * 400)
        sizes = [line.split()[3] for line in listing.splitlines()]
        if len(sizes) > MAX_FILES:
            raise _too_many_files(self.url)
        if sum(int(size) for size in sizes if size.isdigit()) > MAX_BYTES:
            raise TooLarge(self.url, MAX_BYTES)
        (self.folder / "info").mkdir(exist_ok=True)
        (self.folder / "info/attributes").write_text(_GIT_ATTRIBUTES)
        target.mkdir(parents=True, exist_ok=True)
        await self._git(f"--work-tree={target.absolute()}", "read-tree", "--reset", "-u", commit)

    @asynccontextmanager
    async def _within_size(self, bar: ProgressBar) -> AsyncGenerator[None]:
        """Git has no such limit of its own, so its folder is watched."""
        before = _size_of(self.folder)

        async def watch() -> None:
            with bar(redacted_url(self.url), None) as report:
                while (grown := _size_of(self.folder) - before) <= MAX_BYTES:
                    report(grown)
                    await asyncio.sleep(0.1)
            stop.reschedule(0)

        try:
            async with asyncio.timeout(None) as stop:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
                    await asyncio.wait([watcher])
        except TimeoutError:
            raise TooLarge(self.url, MAX_BYTES) from None

    async def _git(
        self,
        *arguments: str,
        sink: Callable[[bytes], object] | None = None,
        limit: int | None = 1_000_000,
    ) -> bytes:
        # No redirect may take a login to an unencrypted address.
        is_encrypted = self.url.lower().removeprefix("git+").startswith("https:")
        fixed = {
            "GIT_DIR": str(self.folder),
            "GIT_ALLOW_PROTOCOL": "file:git:https:ssh" + ("" if is_encrypted else ":http"),
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_TERMINAL_PROMPT": "0",
        }
        fetches = arguments[0] == "fetch"
        no_login = nullcontext(dict[str, str]())
        with git_login(self.url, self.token_variable) if fetches else no_login as login:
            finished = await process.run(
                ["git", *(word for each in _GIT_SETTINGS for word in ("-c", each)), *arguments],
                cwd=self.folder,
                env=process.inherited_environment() | fixed | login,
                timeout=MAX_SECONDS + 1,
                on_stdout=sink,
                output_limit=limit,
                childless=not fetches,
            )
        if finished.ending == "flooded" and arguments[0] == "ls-tree":
            raise _too_many_files(self.url)
        if not finished.succeeded:
            cause = one_line(finished.stderr.decode(errors="replace"), 300) or finished.ending
            raise Unreachable(
                f"Cannot fetch {redacted_url(self.url)}: {cause}",
                "Check the address, the ref, and that git can log in without asking.",
            )
        return finished.stdout


@asynccontextmanager
async def _in_time(url: str) -> AsyncGenerator[None]:
    try:
        async with asyncio.timeout(MAX_SECONDS):
            yield
    except TimeoutError:
        raise Unreachable(f"Fetching {redacted_url(url)} took more than {MAX_SECONDS} s.") from None


def _too_many_files(url: str) -> Refused:
    return Refused(f"{redacted_url(url)} holds more than the limit of {MAX_FILES:,} files.")


def _size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).lstat().st_size
    return size
