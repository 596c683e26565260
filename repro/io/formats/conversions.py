"""Python one-liners, shown in error messages, that convert a file to a supported format.

Each is a single line because the command line prints an error as one line.
"""

import re

from repro.io.formats.decompression import FileContent

_SPARSE_ARFF_ROW_PATTERN = re.compile(rb"^\{", re.MULTILINE)


def describe_libsvm_conversion(content: FileContent, encoding: str) -> str:
    code = (
        f"import pandas, re; lines = {_format_open_call(content, encoding)}.read().splitlines(); "
        r"baskets = [[index for index, value in re.findall(r'(\d+):(\S+)', line) "
        "if float(value) > 0] for line in lines if line.strip() and line[0] != '#']; "
        f"{_format_save_statement(content)}"
    )
    return _format_instruction(content, "To keep the indices with a positive value", code)


def describe_arff_conversion(content: FileContent, encoding: str) -> str:
    if _SPARSE_ARFF_ROW_PATTERN.search(content.data):  # SciPy does not read the sparse variant
        code = (
            f"import pandas, re; text = {_format_open_call(content, encoding)}.read(); "
            r"""names = re.findall(r"(?im)^@attribute\s+('.*?'|\S+)", text); """
            r"""baskets = [[names[int(index)].strip("'") for index in """
            r"re.findall(r'[{,]\s*(\d+)\s', row)] for row in re.findall(r'(?m)^\{.*', text)]; "
            f"{_format_save_statement(content)}"
        )
    else:
        code = (
            "import pandas, scipy.io; "
            f"rows, _ = scipy.io.arff.loadarff({_format_open_call(content, encoding)}); "
            "pandas.DataFrame(rows).replace(b'?', None)"
            f".to_parquet({_format_output_path(content, '.parquet')})"
        )
    return _format_instruction(content, "To convert it", code)


def describe_nested_list_conversion(
    content: FileContent, encoding: str, records_code: str, column: str, item_key: str
) -> str:
    """``records_code`` is an expression in ``file`` that gives the file's records."""
    code = (
        f"import json, pandas; file = {_format_open_call(content, encoding)}; "
        f"baskets = [[entry[{item_key!r}] for entry in record.get({column!r}) or []] "
        f"for record in {records_code}]; {_format_save_statement(content)}"
    )
    return _format_instruction(content, f"If the key {item_key!r} identifies the item", code)


def describe_nested_object_conversions(content: FileContent, encoding: str) -> str:
    """Describe both interpretations of an object of objects. The key '' names an index column."""
    load_code = f"import json, pathlib; data = json.load({_format_open_call(content, encoding)})"
    save_code = (
        f"pathlib.Path({_format_output_path(content, '.json')}).write_text(json.dumps(rows))"
    )
    row_oriented_code = "rows = [{'': key} | row for key, row in data.items()]"
    column_oriented_code = (
        "keys = dict.fromkeys(key for column in data.values() for key in column); "
        "rows = [{'': key} | {name: data[name].get(key) for name in data} for key in keys]"
    )
    code_by_key_role = {
        "a basket or row": row_oriented_code,
        "an item or column": column_oriented_code,
    }
    instructions = [
        _format_instruction(
            content, f"If each outer key is {key_role}", f"{load_code}; {rows_code}; {save_code}"
        )
        for key_role, rows_code in code_by_key_role.items()
    ]
    return "\n".join(instructions)


def _format_instruction(content: FileContent, condition: str, code: str) -> str:
    preparation = "decompress the file, " if content.was_compressed else ""
    return f"{condition}, {preparation}run this in Python and read the file that it writes:\n{code}"


def _format_open_call(content: FileContent, encoding: str) -> str:
    return f"open({str(content.path)!r}, encoding={encoding!r})"


def _format_output_path(content: FileContent, suffix: str) -> str:
    return repr(str(content.path.with_name(f"{content.path.stem}-converted{suffix}")))


def _format_save_statement(content: FileContent) -> str:
    output_path = _format_output_path(content, ".json")
    return f"pandas.DataFrame({{'items': baskets}}).to_json({output_path}, orient='records')"
