"""Options that must be rejected, because one of them would otherwise be ignored."""

import click
import pytest
from click.testing import CliRunner

import aggregator
from aggregator.cli import main
from tests.builders.crds import DEMO_DIRECTORY, STORED_V1_DIRECTORY

CONTEXT = click.Context(main)
SINGLE_VALUED_OPTIONS = [
    (name, parameter.opts)
    for name in main.list_commands(CONTEXT)
    for parameter in main.get_command(CONTEXT, name).params
    if isinstance(parameter, click.Option) and not parameter.multiple and not parameter.is_flag
]


@pytest.fixture(autouse=True)
def _keep_process_state(monkeypatch):
    """Prevent the command from configuring the process-wide garbage collector and logging."""
    for name in ("gc.freeze", "gc.set_threshold", "aggregator.core.logs.configure_logging"):
        monkeypatch.setattr(name, lambda *_: None)


def get_usage_error(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 2, result.output
    return result.stderr.splitlines()[-1].removeprefix("Error: ")


@pytest.mark.parametrize(("command", "option_names"), SINGLE_VALUED_OPTIONS, ids=str)
def test_repeated_single_valued_option_is_rejected(command, option_names):
    error = get_usage_error(command, f"{option_names[0]}=a", option_names[-1], "b")
    assert error == f"{option_names[0]} takes one value, but was given 2 times"


def test_flags_repeatable_options_and_overridden_variables_are_accepted():
    arguments = ["check", "--demo", "--demo", "--exclude", "--format", "--exclude=b", "--format=text"]
    result = CliRunner().invoke(main, arguments, env={"CRD_OPENAPI_REPORT_FORMAT": "junit"})
    assert result.exit_code == 0
    assert result.stdout == "3 CRDs published, 0 errors, 0 warnings\n"


def test_json_with_other_format_is_rejected():
    error = get_usage_error("check", "--demo", "--json", "--format=sarif")
    assert error == "--json and --format sarif are mutually exclusive"


def test_no_builtins_with_base_is_rejected():
    error = get_usage_error("check", "--demo", "--no-builtins", "--base", STORED_V1_DIRECTORY / "base")
    assert error == "--base and --no-builtins are mutually exclusive"
    with pytest.raises(aggregator.SourceError, match="base and builtins=False are mutually exclusive"):
        aggregator.load(demo=True, base=STORED_V1_DIRECTORY / "base", builtins=False)


def test_diff_rejects_kubeconfig_without_cluster():
    error = get_usage_error("diff", DEMO_DIRECTORY, DEMO_DIRECTORY, "--kubeconfig=prod.yaml")
    assert error == "--kubeconfig has no effect unless OLD or NEW is cluster:[CONTEXT]"
