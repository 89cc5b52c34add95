"""Compares `validate` with the API server's dry run on the corpus's Gateway API examples."""

import re
import subprocess
import time
from itertools import cycle, islice
from statistics import median

import yaml

import aggregator
from benchmarks import report
from benchmarks.processes import get_peak_mib_or_zero, repeat_in_background, wait_until_idle
from benchmarks.report import format_measurement
from tests.builders.crds import CASES_DIRECTORY
from tests.harness.api_server import ApiServer
from tests.harness.corpus import CORPUS_DIRECTORY, NO_CORPUS_REASON, unpack_corpus
from tests.harness.kubectl import run_kubectl
from tests.harness.product import COMMAND, Server, run_cli

RUN_COUNT = 3
DRY_RUN_ARGUMENTS = ("create", "--dry-run=server", "--output=name", "--filename")


def benchmark_validation(_workload, scratch_directory, _base_directory):
    if not CORPUS_DIRECTORY:
        print(f"\nThe validation benchmark {NO_CORPUS_REASON}.")
        return
    directory = unpack_corpus("manifests", scratch_directory)
    crd_directory, examples = directory / "crds", list(_iter_gateway_examples(directory / "valid"))
    files = {
        object_count: _write_manifests(
            scratch_directory / f"{object_count}.yaml", islice(cycle(examples), object_count)
        )
        for object_count in (1_000, 10_000, 100_000)
    }
    _compare_with_dry_run(crd_directory, files, scratch_directory)

    report.print_heading("`validate`", "Time", "Peak memory")
    case_manifests = yaml.safe_load_all((CASES_DIRECTORY / "codegen" / "objects.yaml").read_text())
    certificate_file = _write_manifests(
        scratch_directory / "one.yaml",
        [next(manifest for manifest in case_manifests if manifest["kind"] == "Certificate")],
    )
    _measure_validation(
        "One Certificate, against cert-manager's CRDs",
        certificate_file,
        1,
        unpack_corpus("operators", scratch_directory) / "cert-manager",
    )
    for object_count, run_count in ((10_000, RUN_COUNT), (100_000, 1)):
        size = format_measurement(files[object_count].stat().st_size / 2**20, "MiB")
        _measure_validation(
            f"{object_count:,} objects, {size}", files[object_count], object_count, crd_directory, run_count
        )
    crd_set, start_time = aggregator.load(crd_directory), time.perf_counter()
    assert all(crd_set.validate(manifest).verdict == "valid" for manifest in islice(cycle(examples), 10_000))
    report.print_row("10,000 calls of `CrdSet.validate`", format_measurement(time.perf_counter() - start_time, "s"), "")


def _compare_with_dry_run(crd_directory, files, scratch_directory):
    report.print_heading("Gateway API objects", "kube-apiserver", "crd-openapi", "Ratio")
    with ApiServer(scratch_directory / "dry-run") as cluster:
        cluster.create(crd_directory)
        api_server_seconds = {
            object_count: _time_dry_run(files[object_count], object_count, kubeconfig=cluster.kubeconfig)
            for object_count in (1_000, 10_000)
        }
    seconds = median(_time_validate(files[10_000], 10_000, crd_directory) for _ in range(RUN_COUNT))
    report.print_ratio(
        "10,000: `kubectl create --dry-run=server`, against `validate`", api_server_seconds[10_000], seconds, "s"
    )
    with Server(crd_directory) as server:
        seconds = _time_dry_run(files[1_000], 1_000, server=server.url)
    report.print_ratio(
        "1,000: `kubectl create --dry-run=server` against each server", api_server_seconds[1_000], seconds, "s"
    )


def _iter_gateway_examples(directory):
    for file in sorted(directory.rglob("*.yaml")):
        yield from (
            manifest for manifest in yaml.safe_load_all(file.read_text()) if "gateway" in manifest["apiVersion"]
        )


def _write_manifests(path, manifests):
    """Write `manifests` to `path` in the default namespace, with unique names so that caching cannot skip them."""
    texts = {}
    with path.open("w") as file:
        for index, manifest in enumerate(manifests):
            if id(manifest) not in texts:
                text = yaml.safe_dump(manifest | {"metadata": {"name": "object"}})
                texts[id(manifest)] = re.sub(r"(?m)\bname: [a-z][-a-z0-9]*$", r"\g<0>-NUMBER", text)
            file.write("---\n" + texts[id(manifest)].replace("NUMBER", str(index)))
    return path


def _time_dry_run(file, object_count, **target):
    wait_until_idle()
    start_time = time.perf_counter()
    stdout = run_kubectl(*DRY_RUN_ARGUMENTS, file, **target).stdout
    assert len(stdout.splitlines()) == object_count
    return time.perf_counter() - start_time


def _time_validate(file, object_count, crd_directory):
    wait_until_idle()
    start_time = time.perf_counter()
    stdout = run_cli("validate", file, "--crds", crd_directory).stdout
    assert f": {object_count:,} valid" in stdout, stdout
    return time.perf_counter() - start_time


def _measure_validation(label, file, object_count, crd_directory, run_count=RUN_COUNT):
    seconds = median(_time_validate(file, object_count, crd_directory) for _ in range(run_count))
    # In a run of its own, because watching the memory takes time from it.
    with (
        subprocess.Popen([COMMAND, "validate", file, "--crds", crd_directory], stdout=subprocess.DEVNULL) as process,
        repeat_in_background(lambda: get_peak_mib_or_zero(process), 0.02) as peaks,
    ):
        process.wait()
    report.print_row(label, format_measurement(seconds, "s"), format_measurement(max(peaks), "MiB"))
