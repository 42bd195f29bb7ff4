"""Text for a terminal or a pipe."""

import click
import msgspec


def printable(text: str) -> str:
    """Names and messages come from users, and must not steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def print_table(rows: list[list[str]]) -> None:
    """As kubectl does: columns are aligned, and nothing is wrapped."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))
