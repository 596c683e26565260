"""The output of ``repro sample`` round-trips through ``read_baskets``."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import repro
from repro.cli.output import format_csv
from repro.io.sample_csv import escape_label, unescape_label, write_samples
from tests.io.reader_helpers import read_sets

EDGE_CASE_LABELS = [
    *["whole milk", "a\rb", "a\nb", "a\0", " padded ", "", "'", "\\x20", 'say "hi"', "a;b|c\td,e"],
    *["=1+1", "+x", "-x", "@x", "007", "1e5", "TRUE", "MARCH1", "1/2", "0", "1", "sample"],
    *["item 1", "basket", "item", "caf\u00e9", "cafe\u0301", "紅茶", "\ufeffx", "no\u00a0break"],
]


@pytest.mark.parametrize("flags", ["-n 300", "-n 30 -k 0", "-n 30 -k 1", "-n 30 -k 2", "-k 4"])
@pytest.mark.parametrize("name", ["samples.csv", "samples.txt", "samples.dat"])
def test_sample_command_output_round_trips_with_default_options(run_command, tmp_path, flags, name):
    model_path = tmp_path / "model.npz"
    path = tmp_path / name
    repro.save(
        repro.DPP.from_likelihood(np.eye(len(EDGE_CASE_LABELS)) / 15, EDGE_CASE_LABELS), model_path
    )
    command_line = f"sample {model_path} --seed 0 {flags}"
    path.write_bytes(run_command(command_line).out.encode())
    samples = json.loads(run_command(f"{command_line} --json").out)["samples"]
    assert read_sets(path) == list(map(set, samples))
    assert json.loads(run_command(f"score {model_path} {path} --json").out)["baskets"] == len(
        samples
    )


@settings(max_examples=150)
@given(st.lists(st.lists(st.text(st.characters()), max_size=4, unique=True), min_size=1))
def test_write_samples_round_trips_arbitrary_labels(tmp_path_factory, baskets):
    stream = io.StringIO()
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_samples(baskets, stream)
    path.write_bytes(stream.getvalue().encode())
    assert read_sets(path) == list(map(set, baskets))
    cells = [cell for row in csv.reader(io.StringIO(stream.getvalue())) for cell in row]
    assert not any(cell.startswith(tuple("=+-@\t\r ")) for cell in cells)


def test_escape_label_prefixes_only_labels_that_spreadsheets_convert():
    safe_labels = ["whole milk", "22423", "85123A", "紅茶", "marmalade", "0"]
    assert list(map(escape_label, safe_labels)) == safe_labels
    for label in "=1+1", "007", "1e5", "true", "SEPT2", "3-4", "1234567890123456":
        assert escape_label(label) == "'" + label


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("label", ["a;=2+2", "a\t=2+2", 'a,b;"=2+2"', "a\\;@b", "a,=2+2"])
def test_csv_output_has_no_formula_with_any_delimiter(tmp_path, label, delimiter):
    stream = io.StringIO()
    write_samples([[label, "tea"]], stream, names={"tea": label})
    frame_csv = format_csv(pd.DataFrame({"item": [label], "name": [label], "lift": [2.0]}))
    for text in stream.getvalue(), frame_csv:
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    (tmp_path / "b.csv").write_text(stream.getvalue())
    assert read_sets(tmp_path / "b.csv") == [{label, "tea"}]
    assert unescape_label(next(csv.DictReader(io.StringIO(frame_csv)))["item"]) == label


def test_escape_label_keeps_semicolon_only_before_word():
    assert [escape_label(label) for label in ("tea; green", "a; -1")] == [
        "tea; green",
        "'a\\x3b -1",
    ]


def test_read_baskets_reads_concatenated_samples_saved_by_spreadsheet(tmp_path):
    csv_content = "sample;item 1;item 2\r\n1;tea, green;'=1\r\n2;;\r\n"
    (tmp_path / "b.csv").write_bytes(("\ufeff" + csv_content + csv_content).encode())
    assert read_sets(tmp_path / "b.csv") == [{"tea, green", "=1"}, set()] * 2


def test_read_baskets_reads_samples_with_reordered_or_added_columns(tmp_path):
    (tmp_path / "b.csv").write_text("item 2,item 1,sample,note\n'=1,tea,1.0,ok\n,,2.0,\n")
    assert read_sets(tmp_path / "b.csv") == [{"tea", "=1"}, set()]


@pytest.mark.parametrize("row", ["total,2", "2,tea,checked"])
def test_read_baskets_rejects_invalid_row_in_samples(tmp_path, row):
    (tmp_path / "b.csv").write_text(f"sample,item 1\n1,tea\n{row}\n")
    with pytest.raises(ValueError, match="row 3"):
        read_sets(tmp_path / "b.csv")


def test_write_samples_rejects_distinct_items_with_equal_text():
    with pytest.raises(ValueError, match="--json"):
        write_samples([[1], ["1"]], io.StringIO())
