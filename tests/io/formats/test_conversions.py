"""The Python conversions in error messages run, and give the expected baskets."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from repro import read_baskets
from tests.io.basket_tables import INDEX_LISTS, INDEX_SETS, INDICATOR_MATRIX
from tests.io.reader_helpers import get_error_message, read_sets

LABELS = ["apple", "black tea", "corn", "dates", "eggs", "flour"]
LABEL_LISTS = [[LABELS[index] for index in indices] for indices in INDEX_LISTS]
LABEL_SETS = list(map(set, LABEL_LISTS))


def get_conversions(path, **options):
    lines = get_error_message(path, **options).splitlines()
    return [line for line in lines if line.startswith("import ")]


def run_conversion(code, directory):
    """Execute ``code``, and return the path of the file that it wrote."""
    exec(code, {})
    (converted_path,) = directory.glob("*-converted.*")
    return converted_path


def format_arff(attribute_type, rows):
    attributes = [f"@attribute '{label}' {attribute_type}" for label in LABELS]
    return "\n".join(["% a comment", "@relation shop", *attributes, "@data", *rows, ""])


def format_arff_rows(present_value, absent_value):
    return [",".join(row) for row in np.where(INDICATOR_MATRIX, present_value, absent_value)]


RECORDS = [
    {"session": number, "events": [{"count": 2, "sku": label} for label in labels]}
    for number, labels in enumerate(LABEL_LISTS)
]
LIBSVM_ROWS = ["-1 " + " ".join(f"{index}:0.5" for index in row) + " 9:0" for row in INDEX_LISTS]
SPARSE_ARFF_ROWS = ["{" + ", ".join(f"{index} 1" for index in row) + "}" for row in INDEX_LISTS]
CONVERTIBLE_FILES = {
    "libsvm.txt": ("\n".join(["# a comment", *LIBSVM_ROWS]), INDEX_SETS),
    "flags.arff": (format_arff("{ t}", format_arff_rows("t", "?")), LABEL_SETS),
    "nominal.arff": (format_arff("{0,1}", format_arff_rows("1", "0")), LABEL_SETS),
    "numeric_arff.txt": (format_arff("numeric", format_arff_rows("1", "0")), LABEL_SETS),
    "sparse.arff": (format_arff("{0,1}", SPARSE_ARFF_ROWS), LABEL_SETS),
    "nested.jsonl": ("\n\n".join(map(json.dumps, RECORDS)), LABEL_SETS),
    "the shop's.json": (json.dumps(RECORDS, indent=1), LABEL_SETS),
    "wrapped.json": (json.dumps({"version": 1, "sessions": RECORDS}), LABEL_SETS),
    "split.json": (pd.DataFrame(RECORDS).to_json(orient="split"), LABEL_SETS),
}


@pytest.mark.parametrize("name", CONVERTIBLE_FILES)
def test_read_baskets_error_has_conversion_that_gives_expected_baskets(tmp_path, name):
    text, expected = CONVERTIBLE_FILES[name]
    (tmp_path / name).write_text(text)
    (code,) = get_conversions(tmp_path / name)
    assert read_sets(run_conversion(code, tmp_path)) == expected


def test_conversion_printed_by_command_runs_in_new_interpreter(tmp_path, run_command):
    (tmp_path / "b.arff").write_text(CONVERTIBLE_FILES["flags.arff"][0])
    message = run_command(f"segments {tmp_path / 'b.arff'}", expect_success=False).err
    subprocess.run([sys.executable, "-c", message[message.index("import ") :]], check=True)
    assert read_sets(tmp_path / "b-converted.parquet") == LABEL_SETS


def test_conversion_of_compressed_file_opens_decompressed_path(tmp_path):
    text, expected = CONVERTIBLE_FILES["libsvm.txt"]
    path = tmp_path / "B.txt.gz"
    path.write_bytes(gzip.compress(text.encode()))
    assert "decompress the file" in get_error_message(path)
    (tmp_path / "B.txt").write_text(text)
    (code,) = get_conversions(path)
    assert read_sets(run_conversion(code, tmp_path)) == expected


def test_read_baskets_rejects_object_of_objects_with_both_conversions(tmp_path):
    path = tmp_path / "b.json"
    path.write_text(json.dumps({"o1": {"tea": 1, "jam": 1}, "o2": {"tea": 1}}))
    assert "ambiguous" in get_error_message(path)
    basket_keyed_code, item_keyed_code = get_conversions(path)
    baskets = read_baskets(run_conversion(basket_keyed_code, tmp_path))
    assert list(baskets) == [("tea", "jam"), ("tea",)] and baskets.ids == ("o1", "o2")
    baskets = read_baskets(run_conversion(item_keyed_code, tmp_path))
    assert list(baskets) == [("o1", "o2"), ("o1",)] and baskets.ids == ("tea", "jam")


@pytest.mark.parametrize(("orient", "conversion_index"), [("index", 0), ("columns", 1)])
def test_conversion_of_pandas_json_gives_expected_baskets(tmp_path, orient, conversion_index):
    pd.DataFrame(INDICATOR_MATRIX, columns=LABELS).to_json(tmp_path / "b.json", orient=orient)
    code = get_conversions(tmp_path / "b.json")[conversion_index]
    assert read_sets(run_conversion(code, tmp_path)) == LABEL_SETS
