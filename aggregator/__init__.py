"""OpenAPI documents for CustomResourceDefinitions, as kube-apiserver serves them. Start with `load`."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from aggregator.core.errors import (
    Error,
    ExportError,
    FilterError,
    InputError,
    MissingEngineError,
    RenderError,
    SourceError,
)

if TYPE_CHECKING:
    from aggregator.admission.results import Problem, Result, Validation
    from aggregator.catalog.report import Report
    from aggregator.core.diagnostics import Diagnostic
    from aggregator.diffing.acceptances import Acceptance
    from aggregator.diffing.model import Change, Update
    from aggregator.diffing.result import Diff
    from aggregator.kube.crd.model import Crd
    from aggregator.library.api import CrdSet, diff, load
    from aggregator.library.export import Exported

__version__ = "0.2.0"
__all__ = [
    "Acceptance",
    "Change",
    "Crd",
    "CrdSet",
    "Diagnostic",
    "Diff",
    "Error",
    "ExportError",
    "Exported",
    "FilterError",
    "InputError",
    "MissingEngineError",
    "Problem",
    "RenderError",
    "Report",
    "Result",
    "SourceError",
    "Update",
    "Validation",
    "diff",
    "load",
]

_MODULES_BY_NAME = {
    "Acceptance": "diffing.acceptances",
    "Change": "diffing.model",
    "Update": "diffing.model",
    "Diff": "diffing.result",
}
"""The defining module of each public name that `library.api` does not import."""

logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the library lazily: gunicorn's master process and the parser processes do not use it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"aggregator.{_MODULES_BY_NAME.get(name, 'library.api')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
