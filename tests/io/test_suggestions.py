"""Every suggestion passes a trial, and the general options are suggested last."""

import json
import shlex

import numpy as np
import pytest

import repro
from repro.io.layouts import build_baskets
from tests.io.basket_tables import (
    AMBIGUOUS_TABLES,
    RANDOM_BASKETS,
    RANDOM_ITEMS,
    RANDOM_SETS,
    RANDOM_SUMMARY,
    WORD_BASKETS,
    build_rows_with_sparse_ids,
    build_scoped_rows,
    prepend_ids,
    to_long_rows,
    to_matrix_rows,
)
from tests.io.reader_helpers import (
    find_suggestion_texts,
    get_error_message,
    get_suggested_options,
    iter_interpretations,
    parse_suggestions,
    read_sets,
)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize(
    ("present_value", "absent_value"),
    [("kyllä", "ei"), ("是", "否"), ("tak", ""), ("ano", "-"), ("1", "2")],
)
def test_read_baskets_suggests_present_value_for_unrecognized_indicators(
    write_file, present_value, absent_value, has_ids
):
    rows = [RANDOM_ITEMS, *to_matrix_rows(RANDOM_BASKETS, present_value, absent_value)]
    path = write_file([["who", *rows[0]], *prepend_ids(rows[1:])] if has_ids else rows)
    assert present_value in [
        options.get("present_value") for options in get_suggested_options(path)
    ]
    assert RANDOM_SETS in list(iter_interpretations(path))
    assert read_sets(path, layout="matrix", present_value=present_value.upper()) == RANDOM_SETS


@pytest.mark.parametrize("options", [{}, {"layout": "matrix"}])
def test_read_baskets_suggests_rarer_present_value_first(write_file, options):
    path = write_file(
        [["id", *RANDOM_ITEMS], *prepend_ids(to_matrix_rows(RANDOM_BASKETS, "da", "ne"))]
    )
    expected = [{"layout": "matrix", "present_value": value} for value in ("da", "ne")]
    assert get_suggested_options(path, **options) == expected


def test_read_baskets_runs_trials_on_first_rows_of_large_table_and_reports_it(
    write_file, monkeypatch
):
    path = write_file([["who", "what"], *to_long_rows(RANDOM_BASKETS * 400)])
    heights = []
    detect_layout = build_baskets.detect_layout

    def record_height(table, options):
        heights.append(table.height)
        return detect_layout(table, options)

    monkeypatch.setattr(build_baskets, "detect_layout", record_height)
    assert "in the first 15,000 rows only" in get_error_message(path)
    assert heights[0] > 25_000 and set(heights[1:]) == {15_000}


def test_read_baskets_suggests_only_the_composite_key_for_restarting_numbers(write_file):
    path = write_file([["Account No", "Visit No", "Thing"], *build_scoped_rows(str)])
    options = {"basket_column": ["Account No", "Visit No"], "item_column": "Thing"}
    assert parse_suggestions(get_error_message(path)) == [(options, RANDOM_SUMMARY)]
    assert read_sets(path, **options) == RANDOM_SETS


@pytest.mark.parametrize("header", [[["order", "item"]], [["Beleg", "Ware"]], []])
def test_read_baskets_suggests_fill_down_last_for_ids_on_first_rows(write_file, header):
    path = write_file([*header, *build_rows_with_sparse_ids()])
    assert get_suggested_options(path)[-1]["fill_down"] is True
    assert RANDOM_SETS in list(iter_interpretations(path))


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ([["order", "item"], ["", "a"], [1, "b"]], {"fill_down": True}, "row 2 has no basket"),
        ([["a", "b"], ["a"]], {"fill_down": True}, "fill_down requires a long table"),
        ([["a", "b"], ["da", "ne"]], {"present_value": "ja"}, "must occur in the matrix, got 'ja'"),
        (
            [["a"]],
            {"present_value": "da", "layout": "long"},
            "requires layout 'matrix', got 'long'",
        ),
    ],
)
def test_read_baskets_rejects_general_options_that_do_not_apply(
    write_file, rows, options, expected
):
    assert expected in get_error_message(write_file(rows), **options)


def test_read_baskets_omits_a_suggestion_that_fails(write_file):
    path = write_file([["order", "item"], ["", "a"], [1, "b"], [1, "c"]])
    assert get_suggested_options(path) == [{"drop_incomplete": True}]


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        ([["order", "item"], *build_rows_with_sparse_ids()], "--fill-down"),
        (
            [RANDOM_ITEMS, *to_matrix_rows(RANDOM_BASKETS, "da", "ne")],
            "--layout matrix --present-value da",
        ),
    ],
)
def test_score_command_suggests_and_accepts_the_general_flags(
    run_command, write_file, tmp_path, rows, flags
):
    repro.save(repro.DPP.from_likelihood(np.eye(7), RANDOM_ITEMS), tmp_path / "model.npz")
    command_line = f"score {tmp_path / 'model.npz'} {write_file(rows)}"
    assert f"`{flags}`" in run_command(command_line, expect_success=False).err
    assert "Read 30 baskets of 7 items" in run_command(f"{command_line} {flags}").err


@pytest.mark.parametrize("table_name", AMBIGUOUS_TABLES)
def test_score_command_suggests_flags_that_give_expected_log_likelihood(
    run_command, capsys, write_file, tmp_path, table_name
):
    model = repro.DPP.from_likelihood(np.diag([1.0, 2, 3, 4, 5]), repro.Baskets(WORD_BASKETS).items)
    repro.save(model, tmp_path / "m.npz")
    path = write_file(AMBIGUOUS_TABLES[table_name](WORD_BASKETS))
    command_line = f"score {tmp_path / 'm.npz'} {path} --json"

    def iter_scores(flags, max_depth=3):
        with pytest.raises(SystemExit) as exit_info:
            repro.cli.main(shlex.split(f"{command_line} {flags}"))
        output = capsys.readouterr()
        if not exit_info.value.code:
            yield json.loads(output.out)["log_likelihood"]
        for suggested_flags in (
            find_suggestion_texts(output.err.splitlines()[-1]) if max_depth else ()
        ):
            assert suggested_flags.startswith("--") and "=" not in suggested_flags
            yield from iter_scores(f"{flags} {suggested_flags}", max_depth - 1)

    assert pytest.approx(model.log_prob(WORD_BASKETS).mean()) in iter_scores("")
