"""What the commands of a marketplace's operator share."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from ...plugins.manage.marketplace_operator import Operator

T = TypeVar("T")

FOLDER = click.Path(file_okay=False, path_type=Path)
keys_option = click.option(
    "--keys",
    type=FOLDER,
    metavar="DIR",
    help="Where its private keys are.  [default: ~/.ouroboros/marketplace-keys]",
)


def operate(
    folder: Path, keys: Path | None, work: Callable[["Operator"], Awaitable[T]]
) -> tuple["Operator", T]:
    from ...firewall.call import Caller
    from ...plugins.manage.marketplace_operator import Operator
    from ..session import with_caller

    async def as_operator(caller: Caller) -> tuple[Operator, T]:
        operator = Operator.of(folder, keys, caller)
        return operator, await work(operator)

    return with_caller(as_operator)
