"""python -m benchmarks DIRECTORY"""

import logging
import tempfile
from functools import partial
from pathlib import Path

import click

from benchmarks.baseline import DEFAULT_BASELINE_REF, compare_with_baseline
from benchmarks.comparison import compare_with_api_server
from benchmarks.features import benchmark_features
from benchmarks.pages import benchmark_pages
from benchmarks.script import benchmark_codegen_script
from benchmarks.stress import benchmark_stress
from benchmarks.upgrades import benchmark_diff
from benchmarks.validation import benchmark_validation
from benchmarks.workload import Workload
from tests.harness import tools
from tests.harness.api_server import ApiServer
from tests.harness.product import run_cli

BENCHMARKS = {
    "ratios": compare_with_api_server,
    "script": benchmark_codegen_script,
    "baseline": compare_with_baseline,
    "features": benchmark_features,
    "pages": benchmark_pages,
    "validate": benchmark_validation,
    "diff": benchmark_diff,
    "stress": benchmark_stress,
}


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--change", metavar="CRD", help="The CRD to change and explain. By default, one of median size.")
@click.option("--only", multiple=True, type=click.Choice(list(BENCHMARKS)), help="Run only this benchmark. Repeatable.")
@click.option(
    "--baseline",
    metavar="REF",
    default=DEFAULT_BASELINE_REF,
    show_default=True,
    help="The commit that `baseline` measures.",
)
def main(directory, change, only, baseline):
    """Measure crd-openapi and a real kube-apiserver on the CRDs in DIRECTORY. Leave the machine otherwise idle."""
    logging.disable()
    benchmarks = BENCHMARKS | {"baseline": partial(compare_with_baseline, ref=baseline)}
    tools.install_kubectl()  # keeps the installation out of the timings
    with tempfile.TemporaryDirectory() as temporary_path:
        scratch_directory = Path(temporary_path)
        base_directory = scratch_directory / "base"
        with ApiServer(scratch_directory / "empty") as cluster:
            process = run_cli("export", "--kubeconfig", cluster.kubeconfig, "--format=v3", "--output", base_directory)
        assert process.returncode == 0, process.stderr
        builtin_paths = {
            file.relative_to(base_directory).as_posix().removesuffix(".json")
            for file in base_directory.glob("api*/**/*.json")
        }
        workload = Workload(directory, change, builtin_paths)
        for name, run_benchmark in benchmarks.items():
            if not only or name in only:
                run_benchmark(workload, scratch_directory, base_directory)


main()
