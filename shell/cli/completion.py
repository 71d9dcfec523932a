"""`ooo completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, plugins' too.

    In your shell's startup file: eval "$(ooo completion bash)"
    """
    root = click.get_current_context().find_root()
    name = root.info_name or "ooo"
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(root.command, {}, name, f"_{name.upper()}_COMPLETE").source())
