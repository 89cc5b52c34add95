"""Builders for Helm charts and archives."""

import io
import stat
import tarfile
import zipfile

from tests.builders.files import to_bytes


def build_chart_files(name, files, path_prefix=""):
    files = {"Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n", **files}
    return {path_prefix + path: content for path, content in files.items()}


def build_tgz(files, links=None, link_type=tarfile.SYMTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(to_bytes(content))
            archive.addfile(member, io.BytesIO(to_bytes(content)))
        for name, target in (links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = link_type, str(target)
            archive.addfile(member)
    return buffer.getvalue()


def build_zip(files, links=None):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
        for name, target in (links or {}).items():
            member = zipfile.ZipInfo(name)
            member.external_attr = stat.S_IFLNK << 16
            archive.writestr(member, str(target))
    return buffer.getvalue()
