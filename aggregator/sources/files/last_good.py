"""Decide which of a file's previous CRDs stay published when the file becomes invalid."""

from dataclasses import dataclass, field, replace

import msgspec

from aggregator.kube.crd.model import Crd, LoadResult


@dataclass(frozen=True, slots=True)
class FileState:
    """The current load result of a file, and the last good versions of its invalid CRDs."""

    current: LoadResult = field(default_factory=LoadResult)
    last_good_crds: tuple[Crd, ...] = ()

    @property
    def published(self) -> LoadResult:
        """The current result plus `last_good_crds`, as passed to the catalog."""
        return (
            replace(self.current, crds=self.current.crds + self.last_good_crds) if self.last_good_crds else self.current
        )

    def apply_result(self, result: LoadResult) -> FileState:
        """Return the state after loading `result`. A missing CRD is kept only if an invalid document may define it."""
        if not result.has_errors:
            return FileState(result)
        loaded_names = {crd.name for crd in result.crds}
        missing_crds = tuple(
            msgspec.structs.replace(crd, is_last_good=True)
            for crd in self.published.crds
            if crd.name not in loaded_names
        )
        unnamed_count = result.invalid_crd_names.count("")
        is_unrecognized = not (result.crds or any(result.invalid_crd_names) or result.skipped_kinds)
        if is_unrecognized or unnamed_count > self.current.invalid_crd_names.count(""):
            return FileState(result, missing_crds)
        # There is no new unnamed document, so the existing ones can only match CRDs that were already kept.
        invalid_names = set(result.invalid_crd_names)
        if unnamed_count:
            invalid_names.update(crd.name for crd in self.last_good_crds)
        return FileState(result, tuple(crd for crd in missing_crds if crd.name in invalid_names))
