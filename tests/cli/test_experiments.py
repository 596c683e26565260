"""The option validation and the error messages of ``repro run``."""

from pathlib import Path

import pytest

from repro.learning import problem


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("table2 --models t0", "such as t2"),
        ("table2 --geometry flat", "--geometry must be one of"),
        ("table2 --protocol paper --optimizer trust-regions", "conflicts with --optimizer"),
        ("table2 --layout long", "--layout applies only with --baskets"),
        ("table2 --top 30", "cannot get Online Retail"),
        ("table2 {baskets} --geometry bures-wasserstein --rank 1", "below the largest basket"),
        ("table2 {baskets} --data .", "and --baskets are mutually exclusive"),
        ("figure1 --models t3", "--models must be t2 for figure1, got t3"),
        ("all {baskets}", "--baskets applies to"),
        ("claims --split-seed 0", "--split-seed applies to"),
    ],
)
def test_run_rejects_invalid_options(
    run_command, baskets_options, tmp_path, arguments, expected_message
):
    command_line = f"run {arguments.format(baskets=baskets_options)} --out {tmp_path}"
    assert expected_message in run_command(command_line, expect_success=False).err


def test_run_suggests_smaller_top_when_memory_limit_is_exceeded(
    run_command, input_files, monkeypatch
):
    monkeypatch.setattr(problem, "get_array_memory_limit", lambda: 1e7)
    Path("wide.csv").write_text("\n".join(f"i{index},i{index + 1}" for index in range(300)))
    command_line = "run table2 --baskets wide.csv --layout lines --out study --models dpp --seeds 1"
    message = run_command(f"{command_line} --top 300", expect_success=False).err.splitlines()[-1]
    assert "GB of memory" in message and "smaller --top" in message and "kernel" not in message
    run_command(f"{command_line} --top 3")
