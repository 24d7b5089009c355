"""Text for a terminal. Every string passes through `printable`, so none can act on it."""

import json
import shutil
import sys
import textwrap
from collections.abc import Sequence

import msgspec
from rich.console import Console
from rich.text import Text

_PIPED_WIDTH = 80
_WIDEST = 100
_LABEL_WIDTH = 10


def printable(text: str) -> str:
    """One line, with control and direction characters spelt out."""
    spaced = text.replace("\r\n", " ").replace("\n", " ").replace("\t", " ")
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in spaced)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def console() -> Console:
    return Console(soft_wrap=True, markup=False, highlight=False, emoji=False)


def print_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=indent), flush=True)


def say(*paragraphs: str) -> None:
    page = TextPage()
    for paragraph in filter(None, paragraphs):
        page.paragraph(paragraph)
    page.show()


class TextPage:
    """Styles only repeat what the words say."""

    def __init__(self) -> None:
        columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
        self.width = max(40, min(columns, _WIDEST))
        self._lines: list[Text] = []

    @property
    def text(self) -> Text:
        text = Text("\n").join(self._lines)
        text.rstrip()
        return text

    def show(self) -> None:
        console().print(self.text)

    def blank(self) -> None:
        if self._lines and self._lines[-1].plain:
            self._lines.append(Text())

    def verbatim(self, text: str, style: str = "") -> None:
        """Never wrapped, so that a command can be copied."""
        self._lines.append(Text(printable(text).rstrip(), style))

    def paragraph(self, text: str, style: str = "", *, first: str = "", rest: str = "") -> None:
        lines = textwrap.wrap(
            printable(text),
            self.width,
            initial_indent=first,
            subsequent_indent=rest or " " * len(first),
            break_on_hyphens=False,
        )
        self._lines += [Text(line, style) for line in lines]

    def field(self, label: str, *paragraphs: str, style: str = "") -> None:
        """The label in the margin, and each paragraph on a line of its own beside it."""
        start = len(self._lines)
        for paragraph in filter(None, paragraphs):
            margin = printable(label) if len(self._lines) == start else ""
            self.paragraph(paragraph, style, first=margin.ljust(_LABEL_WIDTH))
        if len(self._lines) > start:
            self._lines[start].stylize("bold", 0, len(label))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        """A first cell that would make the table too wide gets a line to itself."""
        cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        room = self.width - sum(width + 2 for width in widths[1:])
        widths[0] = max(len(header[0]), min(widths[0], room))
        for position, row in enumerate(cells):
            if len(row[0]) > widths[0]:
                self.paragraph(row[0])
                row[0] = ""
            padded = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            self.verbatim("  ".join(padded), "" if position else "bold")
