"""Users' text on its way to a terminal or a log."""


def printable(text: str) -> str:
    """One line, which cannot steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)
