"""Commands on a model with item names, and on files that contain unknown items."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import repro
from tests.models.named_model import create_named_model


@pytest.fixture
def saved_model(tmp_path, monkeypatch):
    """A model with item names, saved as m.npz in the working directory."""
    monkeypatch.chdir(tmp_path)
    model = create_named_model()
    repro.save(model, "m.npz")
    return model


def test_complete_with_data_file_matches_recommend(saved_model, run_command, tmp_path):
    (tmp_path / "open.csv").write_text("order,item\n7,a\n9,c\n9,e\n")
    table = pd.read_csv(io.StringIO(run_command("complete m.npz --data open.csv --top 4").out))
    expected = saved_model.recommend({7: ["a"], 9: ["c", "e"]}, 4)
    assert table[["basket", "rank", "item"]].equals(expected[["basket", "rank", "item"]])
    np.testing.assert_allclose(table["score"], expected["score"], rtol=1e-5)
    assert not any(name.startswith("=") for name in table["name"])
    assert "--data open.csv" in run_command("complete m.npz open.csv", expect_success=False).err


def test_complete_accepts_and_prints_item_names(saved_model, run_command):
    assert run_command("complete m.npz Apple").out == run_command("complete m.npz a").out
    assert "b  =Bread" in run_command("complete m.npz a").out
    assert "'c', 'd'" in run_command("complete m.npz Cheese", expect_success=False).err


def test_sample_prints_item_names_in_csv_that_read_baskets_parses(
    saved_model, run_command, tmp_path
):
    csv_text = run_command("sample m.npz -n 40 --seed 0").out
    (tmp_path / "samples.csv").write_text(csv_text)
    assert "Apple" in csv_text
    assert "Apple" not in run_command("sample m.npz -n 40 --no-names").out
    assert list(repro.read_baskets("samples.csv")) == saved_model.sample(40, rng=0)


@pytest.mark.parametrize(
    "command_line", ["score m.npz new.txt", "complete m.npz --data new.txt", "pairs m.npz new.txt"]
)
def test_commands_reject_unknown_items_unless_drop_unknown(
    saved_model, run_command, tmp_path, command_line
):
    (tmp_path / "new.txt").write_text("a,x\nx,y\nb,c\na\n")
    error_message = run_command(command_line, expect_success=False).err
    assert "'x', 'y'" in error_message and "--drop-unknown" in error_message
    output = run_command(f"{command_line} --drop-unknown --json")
    expected_counts = {"unknown_items": 2, "unknown_occurrences": 3}
    assert json.loads(output.out).items() >= expected_counts.items()
    assert "Left out 2" in output.err


def test_fit_drops_unknown_test_items_only_with_top_or_drop_unknown(
    saved_model, run_command, tmp_path
):
    baskets = list(filter(None, saved_model.sample(300, rng=0)))
    (tmp_path / "train.txt").write_text("\n".join(map(",".join, baskets)))
    (tmp_path / "test.txt").write_text("a,b,z\nc,d,e\na,c\n")
    command_line = (
        "fit train.txt --test test.txt --out f.npz --kernel diagonal --components 2 --jobs 1"
    )
    assert "--drop-unknown" in run_command(command_line, expect_success=False).err
    result = json.loads(run_command(f"{command_line} --top 3 --json").out)
    fitted_model = repro.load("f.npz")
    assert set(fitted_model.items) == set(repro.Baskets(baskets).top(3).items)
    expected = repro.score(repro.read_baskets("test.txt"), fitted_model, drop_unknown=True)
    assert result["model"]["log_likelihood"] == pytest.approx(expected["log_likelihood"])
    assert result["held_out_baskets"] == 3 and "hit_rate" in result["cooccurrence"]
    stdout = run_command(f"{command_line} --drop-unknown").out
    for heading in "hit rate", "half-basket", "popularity", "co-occurrence":
        assert heading in stdout
