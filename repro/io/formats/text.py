"""Delimited text. The ``csv`` module defines the result; Arrow reproduces it for large files."""

import codecs
import csv
import importlib.util
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

lazy import pyarrow as pa
lazy from pyarrow import csv as arrow_csv

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.columns import ArrowDictionaryTable
from repro.io.formats.decompression import FileContent
from repro.io.formats.separators import detect_separator
from repro.io.formats.table import HEADER_SEARCH_ROWS, Row, RowTable, Table
from repro.io.formats.unsupported_formats import check_text_supported
from repro.io.options import ReadOptions, get_separator_character

# For a smaller file, importing Arrow takes longer than it saves.
MIN_ARROW_BYTES = 2_000_000
_ARROW_BLOCK_BYTES = 2**22
_HEAD_CHARACTER_COUNT = 1_000_000
_HEAD_LINE_COUNT = 1000
_MAX_SAMPLED_TAIL_LINES = 2000
_EXCEL_SEPARATOR_PATTERN = re.compile(r'"?sep=(.)"?\n')
# ``csv`` requires a delimiter, so NUL represents the separator "none".
_NULL_DELIMITER = "\0"
LITERAL_QUOTES_SUGGESTION = Suggestion(
    "if quotes are literal text, such as inch marks", quotes=False
)
MULTILINE_CELL_SUGGESTION = Suggestion("if the quoted lines are one cell", quotes=True)
ENCODING_REMEDY = (
    "pass the file's encoding as encoding= (--encoding), such as cp1252 for Western European "
    "languages, cp1251 for Cyrillic, cp1256 for Arabic, gbk or big5 for Chinese, cp932 for "
    'Japanese, cp949 for Korean, or utf-16 for Excel\'s "Unicode text"'
)


def _load_csv_parser() -> Any:
    """Return a private instance of the C module behind ``csv``, with no limit on a cell's length.

    The limit is module state, so ``csv.field_size_limit`` would change it for the whole process.
    """
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**31 - 1)  # the largest C long on every platform
    return parser


_CSV_PARSER = _load_csv_parser()


def open_text_stream(data: bytes, encoding: str) -> io.TextIOWrapper:
    """Return a stream that decodes ``data``, and skips a UTF-8 byte-order mark."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig" if _is_utf8(encoding) else encoding)


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


@dataclass(frozen=True)
class _DelimitedText:
    data: bytes
    encoding: str
    skipped_line_count: int
    separator: str
    has_quoting: bool

    def iter_lines(self) -> Iterator[str]:
        lines = islice(open_text_stream(self.data, self.encoding), self.skipped_line_count, None)
        if self.separator == " ":  # any run of spaces and tabs is one separator
            return (line.replace("\t", " ").strip() + "\n" for line in lines)
        return lines

    def create_reader(self, is_strict: bool = False) -> Any:
        return _CSV_PARSER.reader(
            self.iter_lines(),
            delimiter=self.separator or _NULL_DELIMITER,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=is_strict,
        )


def read_text(content: FileContent, options: ReadOptions) -> Table:
    """Parse ``content`` as delimited text, and detect the separator unless ``options`` has one."""
    stream = open_text_stream(content.data, options.encoding)
    skipped_line_count = options.skip_rows
    for _ in islice(stream, skipped_line_count):
        pass
    head_lines = stream.readlines(_HEAD_CHARACTER_COUNT)
    if options.layout is None or content.suffix == ".arff":
        check_text_supported(head_lines[:_HEAD_LINE_COUNT], content, options.encoding)
    if any("\0" in line for line in head_lines):
        raise UnicodeError("the decoded text contains NUL characters")
    separator = options.separator
    if head_lines and (match := _EXCEL_SEPARATOR_PATTERN.fullmatch(head_lines[0])):
        separator = separator or match[1]
        skipped_line_count += 1
    if separator:
        separator = get_separator_character(separator)
    else:
        separator = detect_separator(_sample_lines(head_lines), content.suffix)
    has_quoting = options.quotes is not False
    text = _DelimitedText(
        content.data, options.encoding, skipped_line_count, separator, has_quoting
    )
    table = _parse_with_arrow(text) or _parse_with_csv(text, check_quotes=options.quotes is None)
    table.first_row_number = skipped_line_count + 1
    table.separator = separator
    return table


def _sample_lines(lines: list[str]) -> list[str]:
    """Return the first ``lines``, and an evenly spaced sample of the remainder."""
    tail_lines = lines[_HEAD_LINE_COUNT:]
    step = 1 + len(tail_lines) // _MAX_SAMPLED_TAIL_LINES
    return lines[:_HEAD_LINE_COUNT] + tail_lines[::step]


def _parse_with_csv(text: _DelimitedText, check_quotes: bool) -> Table:
    reader = text.create_reader()
    parsed_line_count = 0
    try:
        table = RowTable(reader)
        # A quoted cell spans lines. Parse again to check that no unmatched quote merged rows.
        if table.height < reader.line_num:
            reader = text.create_reader(is_strict=True)
            lines = text.iter_lines()
            for _ in reader:
                row_lines = list(islice(lines, reader.line_num - parsed_line_count))
                if check_quotes and len(row_lines) > 1:
                    line_number = text.skipped_line_count + parsed_line_count + 1
                    _check_multiline_row(row_lines, text.separator, line_number)
                parsed_line_count = reader.line_num
    except _CSV_PARSER.Error as error:
        line_number = text.skipped_line_count + parsed_line_count + 1
        raise ReadingError(
            f"expected a closing quote in the row that starts on line {line_number} ({error})",
            LITERAL_QUOTES_SUGGESTION,
        ) from None
    return table


def _check_multiline_row(lines: list[str], separator: str, line_number: int) -> None:
    """Raise if the ``lines`` of one row all contain ``separator`` equally often, as rows do."""
    separator_counts = {line.count(separator) for line in lines}
    if separator and len(separator_counts) == 1 and separator_counts != {0}:
        raise ReadingError(
            f"the quote on line {line_number} is ambiguous: it spans {len(lines)} lines that each "
            f"have {lines[0].count(separator) + 1} cells, so they could be one row or several",
            LITERAL_QUOTES_SUGGESTION,
            MULTILINE_CELL_SUGGESTION,
        )


def _parse_with_arrow(text: _DelimitedText) -> Table | None:
    """Return None unless ``text`` is large, and has one row per line and one width below titles."""
    is_supported_separator = text.separator not in ("", " ") and text.separator.isascii()
    if len(text.data) < MIN_ARROW_BYTES or not is_supported_separator:
        return None
    data = text.data if _is_utf8(text.encoding) else text.data.decode(text.encoding).encode()
    padded_quote_pattern = rb'(?:%s|\n|\A) +"' % re.escape(text.separator.encode())
    if (
        text.has_quoting
        and b'"' in data
        and b' "' in data
        and re.search(padded_quote_pattern, data)
    ):
        return None  # Arrow parses a quote after a space as literal text
    try:
        leading_rows: list[Row] = list(islice(text.create_reader(), HEADER_SEARCH_ROWS))
    except _CSV_PARSER.Error:
        return None
    row_lengths = list(map(len, leading_rows))
    width = max(row_lengths, default=0)
    if width == 0:
        return None
    title_rows = leading_rows[: row_lengths.index(width)]

    column_type = pa.dictionary(pa.int32(), pa.string())  # under half the memory of pa.string()
    column_names = [str(index) for index in range(width)]
    skipped_line_count = text.skipped_line_count + len(title_rows)
    try:
        arrow_table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=column_names,
                skip_rows=skipped_line_count,
                block_size=_ARROW_BLOCK_BYTES,
            ),
            arrow_csv.ParseOptions(
                delimiter=text.separator,
                quote_char=text.has_quoting and '"',
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(column_names, column_type)),
        )
    except pa.ArrowInvalid:
        return None
    line_count = data.count(b"\n") + (not data.endswith(b"\n"))
    if skipped_line_count + len(arrow_table) != line_count:
        return None
    return ArrowDictionaryTable(title_rows, arrow_table.columns)
