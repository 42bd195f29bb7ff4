"""The programs that kubectl looks for on the PATH: `kubectl-muster` and `kubectl_complete-muster`."""

import sys

import click
from click.shell_completion import ShellComplete

from muster.cli.main import main

NAME = "kubectl muster"
# The last line of a completion tells the shell whether to offer files too.
WITH_FILES, WITHOUT_FILES = ":0", ":4"


def run() -> None:
    main(prog_name=NAME)


def complete() -> None:
    *words, partial = sys.argv[1:] or [""]
    items = ShellComplete(main, {}, NAME, "").get_completions(words, partial)
    for item in items:
        if item.type == "plain":
            click.echo(f"{item.value}\t{item.help}" if item.help else item.value)
    click.echo(WITHOUT_FILES if all(item.type == "plain" for item in items) else WITH_FILES)
