"""A child's standard streams: feeds its input, and hands its output to sinks."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

Sink = Callable[[bytes], object]
Input = bytes | Callable[[asyncio.WriteTransport], object]

_CHUNK_BYTES = 64 * 1024


class Pipes:
    def __init__(self, limit: int | None) -> None:
        self._loop = asyncio.get_running_loop()
        self.childs_ends: dict[int, int] = {}
        """By their numbers in the child."""
        self.refused: asyncio.Future[None] = self._loop.create_future()
        """Done once the output has passed the limit, or a sink has raised."""
        self.sink_error: Exception | None = None
        self._room = float("inf") if limit is None else limit
        self._outputs: set[int] = set()
        self._drained: asyncio.Future[None] = self._loop.create_future()
        self._input: int | None = None
        self._feeder: asyncio.WriteTransport | None = None

    @property
    def is_flooded(self) -> bool:
        return self._room < 0

    def open(self, on_stdout: Sink, on_stderr: Sink | None, share_stdin: bool) -> None:
        """Without `on_stderr`, both outputs share one pipe."""
        if share_stdin and _has_stdin():
            self.childs_ends[0] = os.dup(0)
        else:
            self.childs_ends[0], self._input = os.pipe()
        self.childs_ends[1] = self._open_output(on_stdout)
        merged = self.childs_ends[1]
        self.childs_ends[2] = self._open_output(on_stderr) if on_stderr else os.dup(merged)

    def close_childs_ends(self) -> None:
        while self.childs_ends:
            os.close(self.childs_ends.popitem()[1])

    async def feed(self, stdin: Input | None) -> None:
        if self._input is None:
            return
        pipe, self._input = os.fdopen(self._input, "wb", buffering=0), None
        if not stdin:
            pipe.close()
            return
        self._feeder, _ = await self._loop.connect_write_pipe(asyncio.Protocol, pipe)
        if callable(stdin):
            stdin(self._feeder)
        elif not self._feeder.is_closing():
            self._feeder.write(stdin)
            self._feeder.close()

    async def drain(self, seconds: float) -> None:
        if self._outputs:
            await asyncio.wait([self._drained], timeout=seconds)

    def close(self) -> None:
        self.close_childs_ends()
        for output in list(self._outputs):
            self._close_output(output)
        if self._input is not None:
            os.close(self._input)
        if self._feeder and (self._feeder.get_write_buffer_size() or not self._feeder.is_closing()):
            self._feeder.abort()

    def _open_output(self, sink: Sink) -> int:
        ours, theirs = os.pipe()
        self._outputs.add(ours)
        self._loop.add_reader(ours, self._read, ours, sink)
        return theirs

    def _close_output(self, output: int) -> None:
        self._outputs.remove(output)
        self._loop.remove_reader(output)
        os.close(output)
        if not self._outputs:
            self._drained.set_result(None)

    def _read(self, output: int, sink: Sink) -> None:
        data = os.read(output, _CHUNK_BYTES)
        if not data:
            self._close_output(output)
        elif not self.refused.done():
            self._room -= len(data)
            try:
                if not self.is_flooded:
                    sink(data)
            except Exception as error:
                # The event loop would only log it. It belongs to whoever started the child.
                self.sink_error = error
            if self.is_flooded or self.sink_error:
                self.refused.set_result(None)


def _has_stdin() -> bool:
    """If ours was closed, a file of our own may have its number by now."""
    with suppress(OSError):
        return os.get_inheritable(0)
    return False
