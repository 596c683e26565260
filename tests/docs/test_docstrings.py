"""The public API documents its parameters, results and members, and has specific annotations."""

import inspect
import re

import pytest

import repro
from repro.learning.covariates import QualityFit
from repro.learning.riemannian.problem import ManifoldProblem
from tests.conftest import ROOT

PUBLIC_MODULES = repro, repro.datasets, repro.evaluation, repro.plots, repro.theory
API_OVERVIEW = (ROOT / "docs" / "api.md").read_text("utf-8")
API_OVERVIEW_NAMES = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", API_OVERVIEW))))


def iterate_documented_methods():
    """Yield the methods that docs/api.md lists, and those that users call on results."""
    for class_name, method_name in re.findall(r"`(DPP|Mixture|Baskets)\.(\w+)\(", API_OVERVIEW):
        yield getattr(getattr(repro, class_name), method_name)
    yield from (ManifoldProblem.start, ManifoldProblem.point, ManifoldProblem.model)
    yield from (repro.Selection.refit, repro.Geometry.kernels, repro.estimator.DPPMixture)


def get_exported_objects(*modules):
    return [getattr(module, name) for module in modules for name in module.__all__]


PUBLIC_CALLABLES = [
    *filter(callable, get_exported_objects(*PUBLIC_MODULES)),
    *iterate_documented_methods(),
]
PUBLIC_CLASSES = [
    *filter(inspect.isclass, get_exported_objects(repro)),
    *(ManifoldProblem, repro.estimator.DPPMixture, QualityFit),
]
# Users obtain these from factory functions or subclass them, and never call their constructors.
FACTORY_CREATED_CLASSES = (
    repro.DPP,
    repro.Component,
    repro.FitResult,
    repro.Selection,
    repro.Segments,
)


def get_public_members(public_class):
    """Map each public name that this package defines on the class to the class that defines it."""
    return {
        name: base_class
        for base_class in reversed(public_class.__mro__)
        if base_class.__module__.startswith("repro.")
        for name, member in (inspect.get_annotations(base_class) | dict(vars(base_class))).items()
        # scikit-learn adds its set_*_request descriptors to the namespace of every subclass.
        if not name.startswith("_") and not type(member).__module__.startswith("sklearn.")
    }


def is_documented(public_class, defining_class, name):
    """Return whether the member has a docstring, or a class docstring or docs/api.md names it."""
    member = vars(defining_class).get(name)
    # The docstring of a data attribute is that of its value's type, which does not count.
    if hasattr(member, "__get__") and inspect.getdoc(getattr(public_class, name)):
        return True
    # An override is documented by the base class that declares the member.
    declaring_classes = [cls for cls in public_class.__mro__ if name in vars(cls)]
    # A dataclass without a docstring has its signature as __doc__, which does not count.
    class_docstrings = [
        cls.__doc__
        for cls in (public_class, defining_class, *declaring_classes)
        if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}(")
    ]
    return name in API_OVERVIEW_NAMES or name in re.findall(r"\w+", " ".join(class_docstrings))


@pytest.mark.parametrize("function", PUBLIC_CALLABLES, ids=lambda function: function.__qualname__)
def test_docstring_documents_all_parameters_and_return_value(function):
    docstring = inspect.getdoc(function)
    signature = inspect.signature(function)
    assert docstring
    if function in FACTORY_CREATED_CLASSES:
        return
    documented_names = ", ".join(re.findall(r"^[\w, ]+(?=\n    \S)", docstring, re.M)).split(", ")
    assert set(signature.parameters) - {"self"} <= set(documented_names)
    if not inspect.isclass(function) and signature.return_annotation not in (None, "None"):
        assert "Returns\n-------" in docstring
    annotations = [parameter.annotation for parameter in signature.parameters.values()]
    assert not {"Any", "typing.Any"} & set(map(str, [*annotations, signature.return_annotation]))


@pytest.mark.parametrize("public_class", PUBLIC_CLASSES, ids=lambda cls: cls.__name__)
def test_public_class_exposes_only_documented_members(public_class):
    members = get_public_members(public_class)
    undocumented_members = [
        f"{defining_class.__name__}.{name}"
        for name, defining_class in members.items()
        if not is_documented(public_class, defining_class, name)
    ]
    assert undocumented_members == []
    if public_class in (repro.DPP, repro.Mixture, repro.Baskets):
        assert not {"kernels", "labels", "sets", "from_kernels"} & members.keys()
