"""Read a file or directory at a git ref from the object database, without a checkout, filters or attributes."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, NamedTuple

from aggregator.core.errors import SourceError
from aggregator.sources.remote.fetched import FileCollector, check_source_size, read_limited
from aggregator.sources.remote.git_reference import GitReference
from aggregator.sources.remote.subprocesses import has_terminal, open_process_output

_GIT_CONFIG = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_ALLOWED_PROTOCOLS = ("file", "git", "http", "https", "ssh")
_NO_PROMPT_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}
_REPOSITORY_VARIABLE_REGEX = re.compile(
    r"GIT_(\w*DIR|\w*OBJECT_DIRECTOR\w+|\w+_FILE|WORK_TREE|NAMESPACE|QUARANTINE_PATH)"
)
"""git sets these for hooks, where they would redirect the fetch into the user's repository."""
_OPTION_OR_REFSPEC_REGEX = re.compile(r"^[-+^]|[:*\n]")
_SHORT_HASH_REGEX = re.compile(r"[0-9a-f]{4,39}|[0-9a-f]{41,63}")
_SHA256_HASH_REGEX = re.compile(r"[0-9a-f]{64}")
_OBJECT_FORMAT_MISMATCH_REGEX = re.compile(r"mismatched algorithms|does not support this repository's object format")
"""The errors of protocol versions 2 and 0 when the local and remote object formats differ."""
_OBJECT_INFO_REGEX = re.compile(rb"([0-9a-f]+) (blob|tree) (\d+)\n")
_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"


class _GitObject(NamedTuple):
    id: str
    type: str
    size: int


def read_git(reference: GitReference, collector: FileCollector) -> bytes | None:
    """Return the content of a file, or add the files of a directory to `collector`. Raise SourceError."""
    if _OPTION_OR_REFSPEC_REGEX.search(reference.ref):
        raise SourceError(f"{reference.ref} is not the name of a branch, a tag or a commit")
    if reference.url is None:
        return _read_path(_GitRepository(), reference.ref, reference.path, collector)
    with tempfile.TemporaryDirectory(prefix="crd-openapi-") as directory:
        repository = _fetch_commit(reference.url, reference.ref, directory)
        return _read_path(repository, "FETCH_HEAD", reference.path, collector)


def _fetch_commit(url: str, ref: str, directory: str) -> _GitRepository:
    """Fetch `ref` into a new repository under `directory` that has the object format of the remote.

    `git fetch` cannot adopt the remote's format. Querying it first would cost every source a second authentication.
    """
    if not _SHA256_HASH_REGEX.fullmatch(ref):
        repository = _GitRepository(os.path.join(directory, "sha1"))
        try:
            repository.fetch(url, ref, "sha1")
        except SourceError as error:
            if not _OBJECT_FORMAT_MISMATCH_REGEX.search(str(error)):
                raise
        else:
            return repository
    repository = _GitRepository(os.path.join(directory, "sha256"))
    repository.fetch(url, ref, "sha256")
    return repository


@dataclass(frozen=True)
class _GitRepository:
    git_directory: str | None = None
    """A temporary bare repository, or None for the repository that contains the working directory."""

    def fetch(self, url: str, ref: str, object_format: str) -> None:
        """Initialize the repository, and fetch `ref` from `url` with depth 1."""
        if not url or url.startswith("-"):
            raise SourceError("expected the form git+URL@REF#PATH")
        self.run_git("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        try:
            self.run_git(
                "fetch", "--quiet", "--depth=1", "--keep", "--no-tags", "--no-recurse-submodules", "--", url, ref
            )
        except SourceError as error:
            if _SHORT_HASH_REGEX.fullmatch(ref):
                raise SourceError(f"{error}. To fetch a commit, specify its full hash") from None
            raise

    def find_object(self, name: str) -> _GitObject | None:
        """Look up the tree or blob `name`, following symbolic links that stay inside the repository."""
        output = self.run_git("cat-file", "--batch-check", "--follow-symlinks", stdin=os.fsencode(name) + b"\n")
        match = _OBJECT_INFO_REGEX.fullmatch(output)
        return _GitObject(match[1].decode(), match[2].decode(), int(match[3])) if match else None

    def iter_tree_entries(self, tree: _GitObject) -> Iterator[tuple[str, str, _GitObject]]:
        """Yield the path, mode and object of each file, link and submodule below `tree`."""
        for line in self.run_git("ls-tree", "-r", "-z", "--long", "--full-tree", tree.id).split(b"\0")[:-1]:
            metadata, _, path = line.partition(b"\t")
            mode, object_type, object_id, size = metadata.decode().split()
            if mode == _SUBMODULE_MODE:
                size = "0"
            elif not size.isdecimal():
                raise SourceError(f"the repository lacks the content of {os.fsdecode(path)}")
            yield os.fsdecode(path), mode, _GitObject(object_id, object_type, int(size))

    def run_git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        with self.start_git(*arguments, stdin=stdin) as output:
            return read_limited(output)

    def start_git(self, *arguments: str, stdin: bytes = b"") -> AbstractContextManager[IO[bytes]]:
        environment = dict(os.environ)
        if self.git_directory:
            environment = {
                name: value for name, value in environment.items() if not _REPOSITORY_VARIABLE_REGEX.fullmatch(name)
            }
            environment["GIT_DIR"] = self.git_directory
            environment["LANGUAGE"] = "en"  # _OBJECT_FORMAT_MISMATCH_REGEX matches untranslated messages.
        # This variable overrides every setting that could allow ext::, which runs a command.
        allowed = os.environ.get("GIT_ALLOW_PROTOCOL", ":".join(_ALLOWED_PROTOCOLS)).split(":")
        environment["GIT_ALLOW_PROTOCOL"] = ":".join(name for name in allowed if name in _ALLOWED_PROTOCOLS)
        if not has_terminal():
            environment |= _NO_PROMPT_ENVIRONMENT
        config_arguments = [argument for setting in _GIT_CONFIG for argument in ("-c", setting)]
        return open_process_output("git", [*config_arguments, *arguments], stdin, environment)


def _read_path(repository: _GitRepository, ref: str, path: str, collector: FileCollector) -> bytes | None:
    root = repository.find_object(f"{ref}^{{tree}}")
    if not root:
        raise SourceError(f"the repository has no branch, tag or commit {ref}")
    path = _resolve_path(repository, path)
    git_object = None if path.partition("/")[0] == ".." else repository.find_object(f"{root.id}:{path}")
    if not git_object:
        raise SourceError(f"there is no file or directory {path} at that ref")
    if git_object.type == "blob":
        check_source_size(git_object.size)
        return repository.run_git("cat-file", "blob", git_object.id)
    blobs = _list_included_blobs(repository, root, path, git_object, collector)
    for blob in blobs.values():
        collector.count_member(blob.size)
    requests = "".join(f"{blob.id}\n" for blob in blobs.values()).encode()
    with repository.start_git("cat-file", "--batch", stdin=requests) as output:
        for relative_path, blob in blobs.items():
            output.readline()  # skip the header with the id, type and size
            collector.add_file(relative_path, output.read(blob.size))
            output.readline()
    return None


def _resolve_path(repository: _GitRepository, path: str) -> str:
    """Return `path` relative to the root. As in git, . and .. start at the working directory in a local repository."""
    path = path.replace(os.sep, "/")
    if not repository.git_directory and path.partition("/")[0] in (".", ".."):
        path = os.fsdecode(repository.run_git("rev-parse", "--show-prefix")).removesuffix("\n") + path
    path = posixpath.normpath(path.lstrip("/"))
    return "" if path == "." else path


def _list_included_blobs(
    repository: _GitRepository, root: _GitObject, path: str, subtree: _GitObject, collector: FileCollector
) -> dict[str, _GitObject]:
    """Return the blobs to read below `subtree`, which is at `path`. Links are followed, as on disk."""
    blobs: dict[str, _GitObject] = {}
    pending, seen = [("", subtree)], {subtree}
    while pending:
        prefix, tree = pending.pop()
        for name, mode, entry in repository.iter_tree_entries(tree):
            relative_path = prefix + name
            resolved = entry
            if mode == _SUBMODULE_MODE:
                collector.count_member(0)
                collector.add_submodule(relative_path, entry.id)
                continue
            if mode == _LINK_MODE:
                collector.count_member(0)
                target = repository.find_object(f"{root.id}:{posixpath.join(path, relative_path)}")
                if not target:
                    collector.add_broken_link(relative_path)
                if not target or target in seen:
                    continue
                resolved = target
            if resolved.type == "tree":
                seen.add(resolved)
                pending.append((f"{relative_path}/", resolved))
            elif collector.is_file_included(relative_path):
                blobs[relative_path] = resolved
    return blobs
