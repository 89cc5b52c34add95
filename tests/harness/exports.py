"""Writes and reads export directories."""

from aggregator.catalog.body import Body
from aggregator.catalog.snapshot import Document
from aggregator.library.export.directory import DirectoryExport


def read_directory(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def write_export(directory, files, format_name="v3"):
    documents = {name: Document("", lambda text=text: Body.from_bytes(text)) for name, text in files.items()}
    return len(DirectoryExport(directory, format_name, documents).write()[1])
