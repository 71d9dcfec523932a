"""Shows the Seed before anything of it runs, and lets the user run it, edit it or stop."""

from pathlib import Path

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.seed.files import load_seed
from ...kernel.seed.outline import outline


def show_seed(context: Context, path: Path, folder: Path) -> None:
    """Reads the file, because the user may have edited it, and the file is what runs."""
    seed, warnings = load_seed(path)
    context.user.tell(f"\n{outline(seed)}\n\nFolder: {folder}\n")
    for warning in warnings:
        context.user.tell(f"Warning: {warning}")


async def approved(context: Context, path: Path, folder: Path) -> bool:
    while True:
        try:
            show_seed(context, path, folder)
            choice = await context.user.choose("Run this?", ("run", "edit", "stop"))
        except BadInput as mistake:
            context.user.tell(f"{mistake.message}\n{mistake.hint}".strip())
            choice = await context.user.choose("The Seed cannot run as it is.", ("edit", "stop"))
        if choice != "edit":
            return choice == "run"
        await context.user.edit(path)
