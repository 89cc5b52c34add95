import shutil

from tests.builders.crds import REPOSITORY_ROOT
from tests.docs.pages import CodeBlock, read_code_blocks
from tests.harness.http import fetch


def test_python_reference_examples_print_documented_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in read_code_blocks("reference/python.md", language="python"):
        exec(example.code, namespace)
        output = capsys.readouterr().out
        example.assert_output(output)
    assert output.startswith("refused:")
    assert "Telescope" in output


def test_added_view_is_available_in_export_server_and_library(terminal, tmp_path):
    package = shutil.copytree(REPOSITORY_ROOT / "aggregator", tmp_path / "source" / "aggregator")
    shutil.copytree(REPOSITORY_ROOT / "schemas", package / "schemas")
    terminal.env["PYTHONPATH"] = str(package.parent)
    (module,) = read_code_blocks("architecture.md", "Adding a view", "python")
    (package / "views/kinds.py").write_text(module.code)
    with open(package / "views/table.py", "a") as table_file:
        table_file.write("from aggregator.views import kinds\nVIEWS.append(kinds.VIEW)\n")

    (export,) = read_code_blocks("architecture.md", "Adding a view")
    assert terminal.run(export) == export.output
    with terminal.run_server(CodeBlock("", "sh", "crd-openapi serve --demo")):
        assert fetch(f"{terminal.url}/views/kinds.txt?kind=Telescope").content.decode() == export.output
    program = "import aggregator; print(aggregator.load(demo=True).render('kinds').decode())"
    assert export.output in terminal.run(CodeBlock("", "sh", f'python -c "{program}"'))
