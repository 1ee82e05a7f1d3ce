"""Reads the CSV files of a comparison, also after a spreadsheet has saved them."""

import csv
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import TypeVar

Value = TypeVar("Value")


class TableError(Exception):
    """A file that cannot be used. The message names the cause."""


class Row(dict[str, str]):
    def __init__(self, cells: Iterable[tuple[str, str]], place: str) -> None:
        super().__init__(cells)
        self._place = place

    def parsed(self, column: str, parse: Callable[[str], Value]) -> Value:
        try:
            return parse(self[column])
        except ValueError:
            raise TableError(
                f"{self._place} has '{self[column]}' in the column {column}; "
                "write numbers as in 1234 or 12.5"
            ) from None


def read_rows(path: Path, needed: Sequence[str], may_be_empty: bool = False) -> list[Row]:
    """The header is the line that names the most of the needed columns. Those above are titles."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise TableError(f"{path} is not in UTF-8; save it as CSV in that encoding") from None

    def fields(index: int, separator: str) -> list[str]:
        reader = csv.reader([lines[index]], delimiter=separator, skipinitialspace=True)
        return [field.strip() for field in next(reader)]

    def columns_named(place: tuple[int, str]) -> int:
        return sum(field.lower() in needed for field in fields(*place))

    start, separator = max(product(range(len(lines)), ",;\t"), key=columns_named)
    if columns_named((start, separator)) < 2:
        raise TableError(f"no line of {path} names its columns between commas, semicolons or tabs")
    header = [field.lower() for field in fields(start, separator)]
    if missing := [column for column in needed if column not in header]:
        raise TableError(f"{path} lacks the column {missing[0]}; it has {', '.join(header)}")
    for index in range(start):
        if 2 * sum(map(bool, fields(index, separator))) > len(needed):
            raise TableError(
                f"line {index + 1} of {path} is above the names of the columns, "
                "but is too full for a title"
            )

    rows = []
    for index in range(start + 1, len(lines)):
        cells, place = fields(index, separator), f"line {index + 1} of {path}"
        if not any(cells):
            continue
        if len(cells) != len(header):
            raise TableError(f"{place} has {len(cells)} fields, but the header has {len(header)}")
        rows.append(Row(zip(header, cells, strict=True), place))
        if not (rows[-1]["suite"] and rows[-1]["name"]):
            raise TableError(f"{place} is no case, since its suite or its name is empty")
    if not rows and not may_be_empty:
        raise TableError(f"{path} has no row below the names of its columns")
    return rows


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for output, source in product(outputs, inputs):
        if output.exists() and output.samefile(source):
            raise TableError(f"cannot write {output}: it is the input {source}")
