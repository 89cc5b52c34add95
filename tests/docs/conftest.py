import shutil

import pytest

from tests.docs.pages import DOCS_DIRECTORY, Terminal


@pytest.fixture
def terminal(tmp_path, tmp_path_factory):
    """A `Terminal` whose working directory is a copy of docs/examples."""
    return Terminal(
        shutil.copytree(DOCS_DIRECTORY / "examples", tmp_path / "examples"), tmp_path_factory.mktemp("home")
    )
