"""The manual's examples, links and signatures, and the notebooks."""

import inspect
import re
import shutil
from functools import reduce

import nbformat
import pytest
from nbclient import NotebookClient

import repro
from repro.datasets.download import DataUnavailableError
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SIMULATED_BASKETS_SETTINGS = """
import repro
BASKETS, RESAMPLE_COUNT = repro.load(MODEL).sample(2000, rng=0), 3
"""


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def extract_commands(page):
    lines = "".join(extract_code_blocks(page, "bash")).splitlines()
    return [line.removeprefix("repro ") for line in lines if line.startswith("repro ")]


def get_page_name(page):
    return page.name


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    """A working directory with the inputs of the examples: results/ and two basket files."""
    shutil.copytree(ROOT / "results", tmp_path / "results")
    model = repro.DPP.from_factor([[1]] * 6, 0.5, ["whole milk", "butter", *"abcd"])
    for seed, file_name in enumerate(["baskets.csv", "new-baskets.csv"]):
        (tmp_path / file_name).write_text("\n".join(map(",".join, model.sample(60, rng=seed))))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if extract_code_blocks(page, "python") or extract_commands(page)],
    ids=get_page_name,
)
def test_manual_examples_run_without_errors(page, example_directory, run_command, capsys):
    try:
        exec("".join(extract_code_blocks(page, "python")), {"__name__": __name__})
        has_run = True
    except DataUnavailableError:
        has_run = False
    if page.name == "README.md":
        assert capsys.readouterr().out == "".join(extract_code_blocks(page, "text"))
    for line in extract_commands(page):
        run_command(line.partition("#")[0] + " --out ." * line.startswith("run"))
    if not has_run:
        pytest.skip("its Python examples need the real data")


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_manual_links_resolve_to_existing_files_and_anchors(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    for file_name, anchor in links:
        target = page.parent / file_name if file_name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in anchors


def test_api_overview_lists_every_public_name_with_its_actual_signature():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in repro.__all__ if f"`{name}" not in text] == []
    first_cells = "".join(re.findall(r"^\| (`.*?`) \|", text, re.M))
    calls = re.findall(r"`([\w.]+)\((.*?)\)`", first_cells)
    assert len(calls) > 40
    for qualified_name, documented_arguments in calls:
        function = reduce(getattr, qualified_name.split("."), repro)
        parameters = inspect.signature(function).parameters
        for argument in documented_arguments.split(", "):
            name, _, default = argument.partition("=")
            assert name in (*parameters, "", "..."), qualified_name
            assert not default or eval(default) == parameters[name].default, qualified_name


@pytest.mark.parametrize(
    ("notebook", "settings"),
    [
        ("tutorial", None),
        ("manifolds", None),
        ("inspect_fit", None),
        ("inspect_fit", "MODEL = '../results/table2/models/nonsymmetric-0.npz'"),
        ("inspect_fit", "MODEL = '../results/best-model.npz'"),
        ("inspect_fit", SIMULATED_BASKETS_SETTINGS),
    ],
)
def test_notebook_execution_reproduces_the_committed_image_count(notebook, settings):
    def count_images():
        outputs = [output for cell in notebook_node.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    notebook_node = nbformat.read(ROOT / "notebooks" / f"{notebook}.ipynb", 4)
    committed_image_count = count_images()
    if settings:
        notebook_node.cells[1].source += f"\n{settings}"
    NotebookClient(notebook_node, resources={"metadata": {"path": ROOT / "notebooks"}}).execute()
    assert count_images() == committed_image_count >= 2
    outputs = str([cell.get("outputs") for cell in notebook_node.cells])
    assert settings != SIMULATED_BASKETS_SETTINGS or "p_value" in outputs
