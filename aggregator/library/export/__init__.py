"""Writes a view to a file or a directory, or checks whether the existing output is up to date."""

import os
from dataclasses import dataclass
from pathlib import Path

from aggregator.core.errors import ExportError
from aggregator.library.export.directory import DirectoryExport, read_export_record
from aggregator.library.export.file import STANDARD_OUTPUT, has_content, write_file
from aggregator.library.export.safety import require_no_data_loss, require_replaceable_file
from aggregator.library.export.verification import verify_openapi
from aggregator.sources.inventory import InputInventory
from aggregator.views.view import DirectoryView, FileView, RenderRequest, View


@dataclass(frozen=True)
class Exported:
    """The changes that an export made, or with `check` would make. Paths are relative to an output directory."""

    files: int
    """The total number of files in the export."""
    changed: tuple[str, ...]
    removed: tuple[str, ...] = ()

    @property
    def up_to_date(self) -> bool:
        """Whether the output needed no change."""
        return not self.changed and not self.removed


def export_view(
    view: View, request: RenderRequest, inputs: InputInventory, output: str, *, check: bool, verify: bool
) -> Exported:
    """Write `view` to `output`, or with `check` only compare them. Raises ExportError."""
    if not output or "\0" in output or (check and output == STANDARD_OUTPUT):
        raise ExportError("the output must be the path of a file or a directory")
    try:
        if isinstance(view, FileView):
            return _export_file(view, request, inputs, output, check=check, verify=verify)
        return _export_directory(view, request, inputs, output, check=check)
    except BrokenPipeError:
        raise  # the reader closed the pipe, which is not an export error
    except OSError as error:
        raise ExportError(f"cannot {'read' if check else 'write'} {output}: {error.strerror}") from None


def _export_file(
    view: FileView, request: RenderRequest, inputs: InputInventory, output: str, *, check: bool, verify: bool
) -> Exported:
    path, document = Path(output), view.render(request)
    if output != STANDARD_OUTPUT:
        if output.endswith(("/", os.sep)) or path.is_dir():
            raise ExportError(f"{output} is a directory, but {view.name} is a single-file format")
        require_no_data_loss(request.snapshot, inputs, view.name, path, {path: document})
        require_replaceable_file(path, inputs)
    body = document.get_body()
    if verify:
        verify_openapi(body, view.name)
    is_changed = not has_content(path, body) if check else write_file(output, body)
    return Exported(1, (output,) if is_changed else ())


def _export_directory(
    view: DirectoryView, request: RenderRequest, inputs: InputInventory, output: str, *, check: bool
) -> Exported:
    output_directory = Path(output)
    if output == STANDARD_OUTPUT or (output_directory.exists() and not output_directory.is_dir()):
        raise ExportError(f"{view.name} is a directory format, so the output must be a directory")
    files = view.render(request)
    previous_names = {name for format_name, name in read_export_record(output_directory) if format_name == view.name}
    targets = {output_directory / name: files.get(name) for name in previous_names.union(files)}
    require_no_data_loss(request.snapshot, inputs, view.name, output_directory, targets)
    directory_export = DirectoryExport(output_directory, view.name, files, request.progress)
    changed, removed = directory_export.compare() if check else directory_export.write()
    return Exported(len(files), tuple(changed), tuple(removed))
