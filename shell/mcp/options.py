"""What `ooo mcp serve` was started with."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ServerOptions:
    runtime: str | None = None
    llm_backend: str | None = None
    default_runtime: str | None = None
    opencode_mode: str | None = None
    roots: tuple[Path, ...] = ()
