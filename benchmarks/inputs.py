"""Derives further inputs from the workload's CRDs, so that any input directory works."""

import shutil
from pathlib import Path

from aggregator.admission.examples import format_yaml
from aggregator.sources.files.detection import is_crd
from benchmarks.workload import get_version_schema, read_objects
from tests.builders.archives import build_chart_files
from tests.harness.examples import get_page_manifest
from tests.harness.remote import commit_files

CHANGED_CRD_COUNT = 10


def sample_evenly(items, count):
    """Return up to `count` evenly spaced elements of `items`."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def copy_files(workload, directory):
    for file in workload.files:
        (target := directory / file.relative_to(workload.directory)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)


def write_changed_copy(workload, directory):
    """Copy the CRDs to `directory`, add a required field (a breaking change) to a few, and return their versions."""
    copy_files(workload, directory)
    changed_versions = sample_evenly(list(workload.changeable.values()), CHANGED_CRD_COUNT)
    for served_version in changed_versions:
        file = directory / Path(served_version.crd.origin.name).relative_to(workload.directory)
        manifests = read_objects(file)
        for manifest in manifests:
            if is_crd(manifest, is_explicit=False) and manifest["metadata"]["name"] == served_version.crd.name:
                root = get_version_schema(manifest, served_version.version.name)
                root.setdefault("properties", {})["benchmark"] = {"type": "string"}
                root["required"] = [*root.get("required", ()), "benchmark"]
        file.write_text("---\n".join(map(format_yaml, manifests)))
    return changed_versions


def build_valid_manifests(workload):
    """Return the example manifest's YAML for each served version that has one and can be validated."""
    usable_versions = (
        served_version for served_version in workload.versions if served_version.version.schema.is_usable
    )
    examples = {
        served_version: get_page_manifest(served_version, workload.snapshot).yaml for served_version in usable_versions
    }
    return {served_version: text for served_version, text in examples.items() if text}


def create_remote_sources(workload, directory):
    """Make `directory` a git repository with the CRDs in `chart/crds`, and also pack them into `crds.tar.gz`."""
    copy_files(workload, directory / "chart" / "crds")
    commit_files(directory, build_chart_files("benchmark", {}, "chart/"))
    shutil.make_archive(directory / "crds", "gztar", directory / "chart" / "crds")
