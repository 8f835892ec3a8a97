"""Setting up the shell's Tab key."""

import click

from memdeck.cli import output


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that lets a shell complete commands, options and scopes.

    \b
    bash, in ~/.bashrc:  eval "$(memdeck completion bash)"
    zsh, in ~/.zshrc:    eval "$(memdeck completion zsh)"
    fish, once:          memdeck completion fish > ~/.config/fish/completions/memdeck.fish
    """
    from click.shell_completion import get_completion_class

    writer = get_completion_class(shell)
    assert writer is not None
    root = click.get_current_context().find_root().command
    output.say(writer(root, {}, "memdeck", "_MEMDECK_COMPLETE").source())
