"""Detection of file formats that can contain baskets or tables, but are not supported."""

import re
from collections.abc import Sequence

from repro.data.errors import ReadingError
from repro.io.formats.conversions import describe_arff_conversion, describe_libsvm_conversion
from repro.io.formats.decompression import FileContent

_SUPPORTED_FORMATS_MESSAGE = (
    "The supported formats are delimited text, workbooks, Parquet, Arrow, JSON, JSON Lines, "
    "Matrix Market, .npy and SciPy's .npz"
)
_ARFF_FORMAT = "Weka's ARFF"
_LIBSVM_FORMAT = "index:value pairs, as in LIBSVM and LDA-C"
_CONVERSION_BY_FORMAT = {
    _ARFF_FORMAT: describe_arff_conversion,
    _LIBSVM_FORMAT: describe_libsvm_conversion,
}
_SUFFIXES_BY_FORMAT = {
    "an archive": ".tar .tgz .7z .rar",
    "a pickle": ".pkl .pickle .joblib",
    "a MATLAB or HDF5 file": ".mat .h5 .hdf5",
    "an R, SPSS, Stata or SAS file": ".rds .rda .rdata .sav .dta .sas7bdat",
    "a database": ".db .sqlite .sqlite3 .duckdb .mdb .accdb .sql .avro .orc",
    "a document": ".pdf .doc .docx .odt .rtf .numbers .html .htm .xml .yaml .yml",
}
# Each is matched at the start of a line.
_ANY_LINE_PATTERNS = {
    _ARFF_FORMAT: r"(?i)@(relation|attribute)\s",
    "SPMF with item names": r"@(CONVERTED_FROM_|ITEM=)",
    "Matrix Market without the suffix .mtx": r"%%MatrixMarket",
    "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html|table)\b",
    "Markdown": r"```|\|? *:?---+:? *\|",
    "a PDF": r"%PDF-",
    "a Git LFS pointer instead of the data": r"version https://git-lfs",
    "tagged records (A, C and V lines)": r'C,"\d+",\d+\s*$',
    "JSON without the suffix .json or .jsonl": r'\s*(\[?\{\s*".*":|\[\[.*\]\]$|[\[{]\s*$)',
}
_EVERY_LINE_PATTERNS = {
    "SPMF with utilities": r"[\d ]+:-?[\d.]+:[-\d. ]+",
    "SPMF's sequences": r".* -1 -2",
    "SPMF's output": r".* #[A-Z]+: .*",
    _LIBSVM_FORMAT: r"[-+\d.,]+(\s+\d+:[-+\d.eE]+)*",
}


def check_suffix_supported(suffix: str) -> None:
    for format_name, suffixes in _SUFFIXES_BY_FORMAT.items():
        if suffix in suffixes.split():
            raise _build_format_error(format_name, _SUPPORTED_FORMATS_MESSAGE)


def check_text_supported(lines: Sequence[str], content: FileContent, encoding: str) -> None:
    """Raise if ``lines``, the first lines of ``content``, are in an unsupported format."""
    format_name = _ARFF_FORMAT if content.suffix == ".arff" else _identify_format(lines)
    if format_name in _CONVERSION_BY_FORMAT:
        raise _build_format_error(
            format_name, _CONVERSION_BY_FORMAT[format_name](content, encoding)
        )
    if format_name is not None:
        raise _build_format_error(format_name, _SUPPORTED_FORMATS_MESSAGE)


def _identify_format(lines: Sequence[str]) -> str | None:
    for format_name, pattern in _ANY_LINE_PATTERNS.items():
        if any(map(re.compile(pattern).match, lines)):
            return format_name
    data_lines = [line.strip() for line in lines if line.strip() and line[0] not in "#%@"]
    if not any(":" in line or " -1 " in line for line in data_lines):
        return None
    for format_name, pattern in _EVERY_LINE_PATTERNS.items():
        if all(map(re.compile(pattern).fullmatch, data_lines)):
            return format_name
    return None


def _build_format_error(format_name: str, remedy: str) -> ReadingError:
    return ReadingError(f"expected a supported file format, got {format_name}. {remedy}")
