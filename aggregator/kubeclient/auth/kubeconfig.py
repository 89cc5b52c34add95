"""Find and merge kubeconfig files as kubectl does.

(client-go tools/clientcmd/loader.go, ClientConfigLoadingRules.Load)
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from aggregator.core.data import JsonObject
from aggregator.core.diagnostics import InvalidInputError
from aggregator.core.errors import SourceError
from aggregator.core.manifests.yaml_exact import ExactYamlReader
from aggregator.kubeclient.auth.entries import read_file


class UnparsedEntry(NamedTuple):
    """The unvalidated fields of an entry, and the file that defines it."""

    fields: object
    file: Path


class Kubeconfig:
    """Merged kubeconfig files. The first file that sets a value or defines an entry takes precedence."""

    def __init__(self, files: Iterable[Path]) -> None:
        """Read `files`, skipping those that do not exist. Raise SourceError."""
        self._documents = {file: _parse_kubeconfig(file) for file in files if os.path.exists(file)}

    @property
    def current_context(self) -> str:
        """The name of the context that kubectl would use, or an empty string."""
        for document in self._documents.values():
            if name := document.get("current-context"):
                return str(name)
        return ""

    def find_entry(self, section: str, name: str) -> UnparsedEntry | None:
        """Return the entry `name` of `section` ("context", "cluster" or "user"), or None. Raise SourceError."""
        for file, document in self._documents.items():
            items = document.get(f"{section}s") or []
            if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                raise SourceError(f"the {section}s in {file} are not a list of entries")
            for item in items:
                if item.get("name") == name:
                    return UnparsedEntry(item.get(section) or {}, file)
        return None


def list_kubeconfig_files(explicit_path: str | None) -> tuple[Path, ...]:
    """Return the absolute paths to read: `explicit_path`, or else those in $KUBECONFIG, or else ~/.kube/config."""
    path_list = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [explicit_path] if explicit_path else path_list.split(os.pathsep)
    return tuple(Path(os.path.abspath(os.path.expanduser(path))) for path in paths if path)


def _parse_kubeconfig(file: Path) -> JsonObject:
    content = read_file(file)
    reader = ExactYamlReader()
    try:
        reader.read(content.decode(json.detect_encoding(content), "replace"), allow_escaped_slash=True)
    except InvalidInputError as error:
        diagnostic = error.diagnostics[0]
        raise SourceError(f"{file} cannot be parsed at line {diagnostic.line}: {diagnostic.message}") from None
    document = next(iter(reader.documents), None) or {}
    if not isinstance(document, dict):
        raise SourceError(f"{file} is not a kubeconfig")
    return document
