from contextlib import ExitStack

from tests.docs.pages import Terminal, read_code_blocks
from tests.harness.http import fetch


def test_tutorial_commands_print_documented_output(tmp_path, tmp_path_factory):
    terminal = Terminal(tmp_path, tmp_path_factory.mktemp("home"))
    with ExitStack() as server_stack:
        for block in read_code_blocks("tutorial.md"):
            if block.code.startswith("crd-openapi serve"):
                server_stack.enter_context(terminal.run_server(block))
                assert b"Dome" in fetch(f"{terminal.url}/docs/").content
            else:
                terminal.run(block)
    assert "heated" in (tmp_path / "tutorial/schemas/example.com/dome_v1.json").read_text()
