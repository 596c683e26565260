"""The source code fingerprint."""

from repro.study.provenance import _ALWAYS_HASHED_PATHS, _UNHASHED_PATHS
from tests.conftest import ROOT


def test_code_fingerprint_lists_only_existing_paths():
    paths = [*_UNHASHED_PATHS, *_ALWAYS_HASHED_PATHS]
    assert [path for path in paths if not (ROOT / "repro" / path).exists()] == []
