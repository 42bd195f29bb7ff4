"""Text for a terminal or a pipe."""

import os
import re

import click
import msgspec

from muster.api.text import printable


def say(text: str, *, bold: bool = False, colour: str | None = None, err: bool = False) -> None:
    """click drops the style where the output is not a terminal."""
    plain = os.environ.get("NO_COLOR") or not (bold or colour)
    click.echo(printable(text) if plain else click.style(printable(text), fg=colour, bold=bold), err=err)


def warn(text: str) -> None:
    say(f"Warning: {text}", colour="yellow", err=True)


def print_table(rows: list[list[str]]) -> None:
    """As kubectl does: columns are aligned, and nothing is wrapped."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    # JSON leaves DEL and the C1 controls as they are, and terminals obey those too.
    click.echo(re.sub("[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", text))
