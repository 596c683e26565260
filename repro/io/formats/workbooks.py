"""Reading one sheet of a workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError
lazy from openpyxl import load_workbook
lazy from openpyxl.utils import get_column_letter

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.decompression import DECOMPRESSION_ERRORS, FileContent
from repro.io.formats.table import InvalidCell, Row, RowTable, Table, as_text
from repro.io.options import ReadOptions
from repro.io.size_limits import check_zip_size

_UNEVALUATED_FORMULA_PATTERN = re.compile(rb"(</f>|<f [^>]*/>)\s*(<v ?/>|<v></v>)?\s*</c>")


def read_workbook(content: FileContent, options: ReadOptions) -> Table:
    try:
        _check_archive(content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content.data))
        sheet = _select_sheet(workbook, options.sheet)
    except (CalamineError, *DECOMPRESSION_ERRORS) as error:
        raise ReadingError(
            f"expected a {content.suffix} workbook, got truncated, invalid or oversized data "
            f"({error})"
        ) from None
    rows: list[Row] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    for row_index, row in enumerate(rows):
        row[:] = [_convert_cell(value, row_index, column) for column, value in enumerate(row)]
    if content.suffix in (".xlsx", ".xlsm"):
        _invalidate_unevaluated_formulas(rows, content.data, sheet.name)
    table = RowTable(rows[options.skip_rows :])
    table.first_row_number = options.skip_rows + 1
    return table


def _check_archive(content: FileContent) -> None:
    """Check the expanded size of a workbook. Every format but .xls is a ZIP archive."""
    if not zipfile.is_zipfile(io.BytesIO(content.data)):
        return
    with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
        check_zip_size(archive, content.size_limit)
        # Calamine reads beyond a member's declared size, so verify that size by the checksum.
        if corrupt_member := archive.testzip():
            raise zipfile.BadZipFile(f"the member {corrupt_member} does not match its checksum")


def _select_sheet(workbook: CalamineWorkbook, sheet_name: str | None) -> Any:
    """Return the sheet ``sheet_name``, or the only nonempty sheet if that is None."""
    names = [sheet_name] if sheet_name in workbook.sheet_names else workbook.sheet_names
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    candidate_sheets = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(candidate_sheets) == 1 and sheet_name in (None, candidate_sheets[0].name):
        return candidate_sheets[0]
    candidate_names = [sheet.name for sheet in candidate_sheets]
    if sheet_name is None:
        cause = f"sheet is required for a workbook with several nonempty sheets: {candidate_names}"
    else:
        cause = f"sheet must be one of {candidate_names}, got {sheet_name!r}"
    raise ReadingError(
        cause, *(Suggestion("to read that sheet", sheet=name) for name in candidate_names)
    )


def _convert_cell(value: Any, row: int, column: int) -> Any:
    if isinstance(value, CellError):
        coordinate = f"{get_column_letter(column + 1)}{row + 1}"
        return InvalidCell(f"the error {value.value} in cell {coordinate}")
    return None if value is None else as_text(value)


def _invalidate_unevaluated_formulas(rows: list[Row], data: bytes, sheet_name: str) -> None:
    """Put an ``InvalidCell`` in ``rows`` for each formula that has no stored value.

    A program can write a formula without evaluating it, and Calamine reports it as a blank.
    """
    for cell in _iter_formula_cells(data, sheet_name):
        rows.extend([] for _ in range(cell.row - len(rows)))
        row = rows[cell.row - 1]
        row.extend([None] * (cell.column - len(row)))
        if row[cell.column - 1] is None:
            row[cell.column - 1] = InvalidCell(
                f"a formula with no stored value in cell {cell.coordinate}; open the workbook in "
                "a spreadsheet and save it again"
            )


def _iter_formula_cells(data: bytes, sheet_name: str) -> Iterator[Any]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheet_xmls = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        if not any(
            b"</f>" in xml and _UNEVALUATED_FORMULA_PATTERN.search(xml) for xml in sheet_xmls
        ):
            return  # openpyxl is slow, so it runs only if some formula has no value
    for row in load_workbook(io.BytesIO(data), read_only=True)[sheet_name].iter_rows():
        yield from (cell for cell in row if cell.data_type == "f")
