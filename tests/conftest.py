import pytest
from hypothesis import HealthCheck, settings

from tests.harness.api_server import ApiServer
from tests.harness.corpus import CORPUS_DIRECTORY, NO_CORPUS_REASON, unpack_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def _fail_if_skipped(report):
    """Turn a skip into a failure, unless the corpus is missing. A missing tool is a failure."""
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if CORPUS_DIRECTORY or NO_CORPUS_REASON not in reason:
            report.outcome, report.longrepr = "failed", f"Only a missing corpus may skip a test. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Return a function that unpacks a named archive of the external corpus and returns its directory."""
    if not CORPUS_DIRECTORY:
        pytest.skip(NO_CORPUS_REASON)
    directory = tmp_path_factory.mktemp("corpus")
    return lambda name: unpack_corpus(name, directory)


@pytest.fixture(scope="module")
def api_server(tmp_path_factory):
    """Start a real kube-apiserver that all tests of a module share."""
    with ApiServer(tmp_path_factory.mktemp("cluster")) as server:
        yield server
