"""A view appended to `table.VIEWS` becomes an `export --format` choice."""

import subprocess
import sys

from tests.builders.crds import REPOSITORY_ROOT, make_crd
from tests.builders.files import save_crds

_CLI_SCRIPT = """
from aggregator.__main__ import main
from aggregator.views import table
from tests.unit.views import kind_list

table.VIEWS.append(kind_list.VIEW)
main()
"""


def run_cli_with_added_view(*arguments):
    return subprocess.check_output([sys.executable, "-c", _CLI_SCRIPT, *arguments], cwd=REPOSITORY_ROOT, text=True)


def test_export_lists_and_writes_added_view(tmp_path):
    save_crds(tmp_path / "crds.yaml", make_crd("Gadget"), make_crd())
    assert "One kind a line" in run_cli_with_added_view("export", "--help")
    run_cli_with_added_view(
        "export", tmp_path / "crds.yaml", "--format=kinds", "--kind=Widget", "--output", tmp_path / "kinds.txt"
    )
    assert (tmp_path / "kinds.txt").read_text() == "Widget\n"
