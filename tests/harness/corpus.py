"""Finds and unpacks the corpus of public CRDs and manifests, which is not part of this repository."""

import os
import tarfile
from pathlib import Path

from tests.builders.crds import REPOSITORY_ROOT

NO_CORPUS_REASON = "needs the corpus, in ../shared/corpus or $CRD_OPENAPI_TEST_CORPUS"


def _find_corpus():
    """Return the corpus directory or None. $CRD_OPENAPI_TEST_CORPUS is not checked, so a typo fails the tests."""
    if configured_path := os.environ.get("CRD_OPENAPI_TEST_CORPUS"):
        return Path(configured_path).absolute()
    default_directory = REPOSITORY_ROOT.parent / "shared" / "corpus"
    return default_directory if default_directory.is_dir() else None


CORPUS_DIRECTORY = _find_corpus()


def unpack_corpus(name, directory):
    """Unpack the archive `name` into `directory` unless it is already there, and return its root directory."""
    if not (directory / name).exists():
        with tarfile.open(CORPUS_DIRECTORY / f"{name}.tar.xz") as archive:
            archive.extractall(directory, filter="data")
    return directory / name
