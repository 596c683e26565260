"""The commands on a grouped model."""

import json

from tests.learning.grouped.synthetic_data import create_bundle_splits


def test_fit_complete_sample_and_report_accept_grouped_model(run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, baskets = create_bundle_splits()
    lines = [" ".join(f"i{item}" for item in basket) for basket in baskets if basket]
    (tmp_path / "b.txt").write_text("\n".join(lines))
    scores = json.loads(
        run_command("fit b.txt --kernel grouped --components 8 --out m.npz --json").out
    )
    assert scores["model"]["log_likelihood"] > scores["independent"]["log_likelihood"] + 5
    assert "i8" in run_command("complete m.npz i6 i7").out
    assert len(json.loads(run_command("sample m.npz --json").out)) > 0
    run_command("report m.npz --data b.txt --out report.html")
    assert "grouped" in (tmp_path / "report.html").read_text()
