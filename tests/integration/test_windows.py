"""Windows support, simulated on Linux. Real Windows paths, file locks and the console are not tested."""

import json
import subprocess
import sys

import aggregator
from tests.builders.crds import DEMO_DIRECTORY

# Only aggregator modules get "win32" and an msvcrt stub. The standard library and dependencies would load DLLs.
_WINDOWS_PRELUDE = """
import builtins, os, sys, types

sys.modules.update(fcntl=None, resource=None, gunicorn=None, gevent=None)
os.O_TEMPORARY = 0
del os.fork, os.sched_getaffinity
os.path.isdir = lambda path, original=os.path.isdir: not str(path).startswith("/proc/") and original(path)

class WindowsSys:
    platform = "win32"

    def __getattr__(self, name):
        return getattr(sys, name)

stand_ins = {"sys": WindowsSys(), "msvcrt": types.SimpleNamespace(LK_LOCK=1, locking=lambda *_: None)}

def import_as_on_windows(name, globals=None, *more, original=builtins.__import__, **named):
    if name in stand_ins and (globals or {}).get("__name__", "").startswith("aggregator"):
        return stand_ins[name]
    return original(name, globals, *more, **named)

builtins.__import__ = import_as_on_windows
"""
_CLI_SCRIPT = "from aggregator.__main__ import main; main()"
_LIBRARY_SCRIPT = """
import aggregator

crds = aggregator.load(sys.argv[1])
assert crds.check().passed()
crds.export("jsonschema", sys.argv[2])
print(crds.render("client").decode(), end="")
"""


def run_on_simulated_windows(script, *arguments):
    command = [sys.executable, "-c", _WINDOWS_PRELUDE + script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


def test_check_runs_on_windows():
    process = run_on_simulated_windows(_CLI_SCRIPT, "check", "--json", DEMO_DIRECTORY)
    assert process.returncode == 0
    assert process.stderr == ""
    assert json.loads(process.stdout) == aggregator.load(DEMO_DIRECTORY).check().to_json()


def test_library_runs_on_windows(tmp_path):
    process = run_on_simulated_windows(_LIBRARY_SCRIPT, DEMO_DIRECTORY, tmp_path)
    crds = aggregator.load(DEMO_DIRECTORY)
    assert process.returncode == 0
    assert process.stderr == ""
    assert process.stdout == crds.render("client").decode()
    assert crds.export("jsonschema", tmp_path, check=True).up_to_date


def test_serve_reports_unsupported_platform():
    process = run_on_simulated_windows(_CLI_SCRIPT, "serve", "--demo", "--bind=127.0.0.1:0")
    (message,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert "serve needs Linux or macOS" in message
