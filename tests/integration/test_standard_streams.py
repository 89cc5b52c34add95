"""Commands whose standard streams are closed or full."""

import json
import os
import select
import subprocess

import pytest

from tests.builders.crds import DEMO_DIRECTORY
from tests.harness.http import wait_until
from tests.harness.product import COMMAND

CONFIG_MAP = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
EXPORT_ARGUMENTS = ("export", "--demo", "--format=v2", "--output=-")
EXIT_CODES = {
    ("validate", "-"): 2,
    ("diff", str(DEMO_DIRECTORY), str(DEMO_DIRECTORY)): 2,
    ("check", "--demo"): 2,
    ("serve", "--help"): 2,
    ("--version",): 2,
    EXPORT_ARGUMENTS: 1,
    ("export", "--demo", "--format=v2", "--output=missing.json", "--check"): 1,
}


def run_redirected(arguments, redirection, stdout=subprocess.PIPE):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", COMMAND, *arguments]
    return subprocess.run(command, input=CONFIG_MAP, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)


@pytest.mark.parametrize("arguments", EXIT_CODES, ids=lambda arguments: arguments[0])
@pytest.mark.parametrize(
    ("redirection", "strerror"),
    [(">/dev/full", "No space left on device"), (">&-", "Bad file descriptor"), ("", "Broken pipe")],
)
def test_unwritable_stdout_is_one_line_error(arguments, redirection, strerror):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as closed_pipe:
        result = run_redirected(arguments, redirection, closed_pipe)
    assert result.stderr == f"Error: cannot write to standard output: {strerror}\n"
    assert result.returncode == EXIT_CODES[arguments]


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_unwritable_stderr_does_not_change_exit_code(redirection):
    success = run_redirected(("check", "--demo"), redirection)
    assert success.returncode == 0
    assert success.stdout == "3 CRDs published, 0 errors, 0 warnings\n"
    usage_error = run_redirected(("validate", "missing.yaml"), redirection)
    assert usage_error.returncode == 2
    assert usage_error.stdout == ""
    assert run_redirected(("validate", "-"), f">&- {redirection}").returncode == 2


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        (("validate", "-"), 2),
        (("diff", "-", DEMO_DIRECTORY), 2),
        (("check", "-"), 1),
        ((*EXPORT_ARGUMENTS, "-"), 1),
        (("serve", "-"), 4),
    ],
)
def test_closed_stdin_is_one_line_error(arguments, exit_code):
    result = run_redirected(arguments, "<&-")
    (message,) = result.stderr.splitlines()
    assert result.returncode == exit_code
    assert message.endswith("Bad file descriptor")


def test_export_to_file_needs_no_standard_streams(tmp_path):
    result = run_redirected((*EXPORT_ARGUMENTS[:-1], f"--output={tmp_path}/v2.json"), "<&- >&- 2>&-")
    assert result.returncode == 0
    assert (tmp_path / "v2.json").read_text() == run_redirected(EXPORT_ARGUMENTS, "").stdout


def test_full_non_blocking_pipe_receives_complete_output():
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    with subprocess.Popen([COMMAND, *EXPORT_ARGUMENTS], stdout=write_end) as process, open(read_end) as reader:
        wait_until(lambda: not select.select([], [write_end], [], 0)[1])
        os.close(write_end)
        assert reader.read() == run_redirected(EXPORT_ARGUMENTS, "").stdout
    assert process.returncode == 0
