"""The ids, names and parse report of the baskets."""

import numpy as np

import repro
from repro import read_baskets


def test_read_baskets_and_commands_report_ids_names_and_skipped_rows(
    run_command, write_file, tmp_path
):
    path = write_file(
        "Sales\nwho,day,code,name,price\n7,Mon,b,Bun,1\n7,Mon,a,Ale,2\n\n7,Tue,a,ale?,2\n"
        "8,Mon,,Tip,3\n8,Mon,a,Ale,2\n"
    )
    columns = {"basket_column": ["who", "day"], "item_column": "code", "name_column": "name"}
    baskets = read_baskets(path, **columns, drop_incomplete=True)
    assert list(baskets) == [("a", "b"), ("a",), ("a",)]
    assert baskets.ids == (("7", "Mon"), ("7", "Tue"), ("8", "Mon"))
    assert baskets.names == {"a": "Ale", "b": "Bun"}
    assert baskets.reading.skipped == {"above the header": 1, "blank": 1, "incomplete": 1}

    model_path = tmp_path / "m.npz"
    repro.save(repro.DPP.from_likelihood(np.eye(2), "ab"), model_path)
    flags = "--basket-column who --basket-column 2 --item-column code --drop-incomplete"
    for command_line in (
        f"score {model_path} {path}",
        f"report {model_path} --data {path} --out {tmp_path}/r.html",
    ):
        assert run_command(f"{command_line} {flags} --name-column name").err.splitlines()[:5] == [
            f"Read 3 baskets of 2 items, 2 with names, from {path}",
            "  Layout:  long, by the rule 'named columns'; separator comma; header in row 2",
            "  Columns: basket 'who', 'day'; items 'code'; names 'name'; not used 'price'",
            "  Rows:    4 read; skipped 1 above the header, 1 blank, 1 incomplete",
            "  Basket ('7', 'Mon'): 'a', 'b'",
        ]
