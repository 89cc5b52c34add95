"""Builds, writes and reads CRD files."""

import yaml

from tests.builders.crds import CASES_DIRECTORY, build_spec_root, make_crd, read_crds

WIDGET_CRD = make_crd(schema=build_spec_root(size={"type": "string", "description": "Größe\n---\n窯 🔥\n"}))
GADGET_CRD = make_crd("Gadget")
VALID_CRDS_YAML = yaml.safe_dump_all([WIDGET_CRD, GADGET_CRD], allow_unicode=True)
CRD_A_YAML, CRD_B_YAML, CRD_C_YAML = (yaml.safe_dump(make_crd(kind)) for kind in "ABC")
FILE_CASES_DIRECTORY = CASES_DIRECTORY / "files"


def save_crds(path, *crds):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(crds))


def write_yaml_documents(path, *documents):
    path.write_text("---\n".join(documents))


def build_crd_yaml(kind, **options):
    return yaml.safe_dump(make_crd(kind, **options))


def to_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(to_bytes(content))
    return directory


def read_file_case(name):
    return read_crds((FILE_CASES_DIRECTORY / name).read_bytes(), name)
