"""The report of how ``read_baskets`` parsed its input."""

from dataclasses import dataclass
from typing import Any

from repro.data.formatting import format_values


@dataclass(frozen=True)
class ParseReport:
    """The detected layout, the role of each column and the row counts of an input."""

    layout: str
    rule: str
    """The rule of docs/formats.md that recognised the layout."""
    separator: str | None
    lists: str | None
    """The syntax of the item lists in the cells, or None if cells contain no lists."""
    header: int | None
    """The header's row number: 1-based in a file, and 0 for a frame's column names."""
    columns: dict[str, list[Any]]
    """For each role, the names of its columns, or their numbers if they have no names."""
    rows: int
    skipped: dict[str, int]
    """The number of skipped rows, by reason."""

    def __str__(self) -> str:
        layout_parts = [f"{self.layout}, by the rule {self.rule!r}"]
        if self.separator:
            layout_parts.append(f"separator {self.separator}")
        if self.lists:
            layout_parts.append(f"cells hold {self.lists}")
        if self.header != 0:
            header_text = "no header" if self.header is None else f"header in row {self.header}"
            layout_parts.append(header_text)
        column_parts = [f"{role} {format_values(names)}" for role, names in self.columns.items()]
        skipped_text = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
        return (
            f"Layout:  {'; '.join(layout_parts)}\n"
            f"Columns: {'; '.join(column_parts)}\n"
            f"Rows:    {self.rows:,} read; skipped {skipped_text or 'none'}"
        )
