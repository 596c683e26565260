"""The library versions and the source code fingerprint that identify how a result was computed."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

_LIBRARY_NAMES = "dpp-mixtures", "numpy", "scipy", "numba", "pymanopt", "autograd"
# Packages and modules of ``repro`` that cannot change the result of a run.
_UNHASHED_PATHS = (
    "analysis",
    "cli",
    "estimator.py",
    "estimator_input.py",
    "experiments",
    "fonts.py",
    "inspection.py",
    "plots",
    "report",
    "study",
    "theory",
)
# Modules within ``_UNHASHED_PATHS`` that do compute the result of a run.
_ALWAYS_HASHED_PATHS = "study/runs.py", "study/run_metrics.py"


def describe_software() -> dict[str, Any]:
    """Return the code fingerprint, the library versions and the platform of this process."""
    return {
        "code_fingerprint": compute_code_fingerprint(),
        "versions": {"python": platform.python_version(), **get_library_versions()},
        "machine": f"{platform.system()} {platform.machine()}",
    }


@cache
def get_library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARY_NAMES}


@cache
def compute_code_fingerprint() -> str:
    """Return a hash of the source files that can change the result of a run."""
    package_directory = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for path in sorted(package_directory.rglob("*.py")):
        relative_path = path.relative_to(package_directory)
        if (
            relative_path.parts[0] not in _UNHASHED_PATHS
            or relative_path.as_posix() in _ALWAYS_HASHED_PATHS
        ):
            digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]
