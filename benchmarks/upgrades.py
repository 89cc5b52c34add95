"""Benchmarks `diff` on operator releases from the corpus, and on the workload against a modified copy."""

import json
from statistics import median

import aggregator
from benchmarks import report
from benchmarks.inputs import write_changed_copy
from benchmarks.processes import time_call
from benchmarks.report import format_measurement
from tests.builders.upgrades import OPERATORS, list_release_pairs
from tests.harness.corpus import CORPUS_DIRECTORY, NO_CORPUS_REASON, unpack_corpus
from tests.harness.product import run_cli

RUN_COUNT = 3


def benchmark_diff(workload, scratch_directory, _base_directory):
    report.print_heading("`diff`", "Changes", "Breaking", "Time")
    for operator in OPERATORS if CORPUS_DIRECTORY else ():
        old, new = list_release_pairs(unpack_corpus("upgrades", scratch_directory) / operator)[-1]
        _measure_diff(f"{operator} {old.name} to {new.name}", old, new)
    if not CORPUS_DIRECTORY:
        print(f"The comparison of releases {NO_CORPUS_REASON}.")
    copy_directory = scratch_directory / "changed"
    changed_count = len(write_changed_copy(workload, copy_directory))
    _measure_diff(
        f"{len(workload.manifests):,} CRDs, against a copy with {changed_count} changed",
        workload.directory,
        copy_directory,
    )
    load_seconds = median(
        time_call(
            lambda: [aggregator.load(directory) for directory in (workload.directory, copy_directory)]
        ).wall_seconds
        for _ in range(RUN_COUNT)
    )
    report.print_row("Only reading those two, with `aggregator.load`", "", "", format_measurement(load_seconds, "s"))


def _measure_diff(label, old, new):
    timings = [time_call(run_cli, "diff", old, new, "--json") for _ in range(RUN_COUNT)]
    diff_report = json.loads(timings[0].result.stdout)
    assert diff_report["breaking"]
    seconds = median(timing.wall_seconds for timing in timings)
    report.print_row(
        label, f"{len(diff_report['changes']):,}", f"{diff_report['breaking']:,}", format_measurement(seconds, "s")
    )
