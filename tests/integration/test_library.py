"""The Python API produces the same output as the CLI, and changes no global process state."""

import json
import subprocess
import sys

import pytest

import aggregator
from aggregator.library.export.directory import EXPORT_RECORD_FILE
from tests.builders.crds import CASES_DIRECTORY, DEMO_DIRECTORY
from tests.harness.exports import read_directory
from tests.harness.generators import run_export
from tests.harness.product import run_cli

FILTERED = ({"kind": "Telescope"}, ["--kind=Telescope"])
UNFILTERED = ({}, [])


@pytest.mark.parametrize(
    ("format_name", "filters", "flags"), [("v2", *UNFILTERED), ("client", *UNFILTERED), ("client", *FILTERED)]
)
def test_file_export_equals_cli_output(tmp_path, format_name, filters, flags):
    expected = run_export(format_name, tmp_path / "command", DEMO_DIRECTORY, *flags).read_bytes()
    crds = aggregator.load(DEMO_DIRECTORY)
    crds.export(format_name, tmp_path / "library", **filters)
    assert crds.render(format_name, **filters) == (tmp_path / "library").read_bytes() == expected


@pytest.mark.parametrize(
    ("format_name", "filters", "flags"),
    [("v3", *UNFILTERED), ("jsonschema", *FILTERED), ("html", *UNFILTERED), ("markdown", *UNFILTERED)],
)
def test_directory_export_equals_cli_output(tmp_path, format_name, filters, flags):
    expected = read_directory(run_export(format_name, tmp_path / "command", DEMO_DIRECTORY, *flags))
    crds = aggregator.load(DEMO_DIRECTORY)
    crds.export(format_name, tmp_path / "library", **filters)
    assert read_directory(tmp_path / "library") == expected
    del expected[EXPORT_RECORD_FILE]
    assert crds.render_files(format_name, **filters) == expected


def test_check_report_equals_cli_report():
    sources = DEMO_DIRECTORY, CASES_DIRECTORY / "troubled"
    result, crds = run_cli("check", "--json", *sources), aggregator.load(*sources)
    cli_report, report = json.loads(result.stdout), crds.check()
    assert report.to_json() == cli_report
    assert report.passed() is False
    assert result.returncode == 1
    assert len(crds.crds) == cli_report["crds"]
    assert "Telescope" in {crd.names.kind for crd in crds.crds}
    assert [diagnostic.cause for diagnostic in crds.diagnostics] == [
        diagnostic["cause"] for diagnostic in cli_report["diagnostics"]
    ]


_API_USAGE_SCRIPT = """
import gc, logging, signal, sys

def state():
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    collector = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
    logs = logging.root.level, logging.root.handlers[:], logging.root.manager.disable, logging.getLoggerClass()
    return handlers, collector, logs, logging.getLogger("aggregator").level, sys.getswitchinterval()

demo, troubled, output, level = sys.argv[1:]
if level:
    logging.basicConfig(level=level)
before = state()
import aggregator

assert aggregator.load(troubled).check().errors
crds = aggregator.load(demo)
assert crds.render("client") and crds.render_files("html")
assert crds.export("jsonschema", output).changed
assert crds.export("jsonschema", output, check=True).up_to_date
assert state() == before
"""


@pytest.mark.parametrize("log_level", ["", "DEBUG"], ids=["logging unconfigured", "debug logging"])
def test_library_prints_nothing_and_preserves_process_state(tmp_path, log_level):
    command = [
        sys.executable,
        "-c",
        _API_USAGE_SCRIPT,
        DEMO_DIRECTORY,
        CASES_DIRECTORY / "troubled",
        tmp_path,
        log_level,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stderr == ""
    assert result.stdout == ""
    assert result.returncode == 0
