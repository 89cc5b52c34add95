"""Load CRDs from files, in parallel if the input is large enough."""

from collections.abc import Container, Mapping

from aggregator.core import limits
from aggregator.core.diagnostics import Code, Diagnostic
from aggregator.core.parallel import get_worker_count, parallel_map
from aggregator.kube.crd.model import LoadResult
from aggregator.sources.files.crds import read_crd_file, skip_if_no_crds
from aggregator.sources.files.inputs import InputFile


def read_files(sizes: Mapping[str, int], explicit_paths: Container[str]) -> dict[str, LoadResult]:
    """Read the files in `sizes`. One that is not in `explicit_paths` has errors only if it contains a CRD."""
    return _read_input_files([InputFile(path, size, path in explicit_paths) for path, size in sizes.items()])


def read_in_memory_files(files: Mapping[str, bytes], explicit_paths: Container[str]) -> dict[str, LoadResult]:
    """Read the gzip-compressed `files` by the rules of `read_files`."""
    return _read_input_files(
        [InputFile.from_gzip(name, content, is_explicit=name in explicit_paths) for name, content in files.items()]
    )


def build_unreadable_result(path: str, message: str, hint: str = "") -> LoadResult:
    """Build the result for a `path` that cannot be read."""
    return LoadResult((), (Diagnostic(Code.UNREADABLE, message, source=path, specific_hint=hint),))


def _read_input_files(files: list[InputFile]) -> dict[str, LoadResult]:
    worker_count = get_worker_count(sum(file.size for file in files), picklable=True)
    largest_first = sorted(files, key=lambda file: file.size, reverse=True)
    results = parallel_map(_read_file, largest_first, worker_count)
    results_by_name = {file.name: result for file, result in zip(largest_first, results, strict=True)}
    return {file.name: results_by_name[file.name] for file in files}


def _read_file(file: InputFile) -> LoadResult:
    try:
        with file.open() as stream:
            if file.size <= limits.MAX_FILE_BYTES:
                return read_crd_file(stream, file.name, is_explicit=file.is_explicit)
            skipped = None if file.is_explicit else skip_if_no_crds(stream)
            return skipped or _build_size_limit_result(file.name)
    except OSError as error:
        return build_unreadable_result(file.name, error.strerror or "cannot be read")


def _build_size_limit_result(path: str) -> LoadResult:
    message = f"file size exceeds the limit of {limits.MAX_FILE_BYTES // limits.MIB} MiB"
    return LoadResult((), (Diagnostic(Code.PAST_LIMIT, message, source=path, specific_hint="Split the file."),))
