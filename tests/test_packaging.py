"""The installed distribution: its name, its import path and its lazy imports."""

import subprocess
import sys
from importlib.metadata import metadata

from tests.conftest import ROOT


def test_default_fit_imports_no_unused_library():
    unused_modules = {"pymanopt", "autograd", "pandas", "matplotlib"}
    code = (
        f"import sys, repro; repro.fit([[0, 1], [1]]); print({unused_modules} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_import_is_not_shadowed_by_directory_named_repro(tmp_path):
    (tmp_path / "repro").mkdir()
    code = "import repro, repro.experiments.table2; print(repro.fit.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"fit\n"


def test_distribution_is_named_dpp_mixtures():
    assert metadata("dpp-mixtures")["Name"] == "dpp-mixtures"


def test_source_files_do_not_reference_shared_directory():
    sources = [path.read_text("utf-8") for path in (ROOT / "repro").rglob("*.py")]
    assert not any(pattern in source for source in sources for pattern in ('"shared"', "shared/"))
