"""Wraps the two generated Python clients in one interface. A failed call returns its Status."""

import importlib
import json
import pkgutil
from types import SimpleNamespace

from aggregator.views.client.words import fold_name
from tests.harness.client_view import get_kind_operations, get_kind_type_name


def _get_type_name_and_operations(document, manifest):
    """Return the type name of the kind of `manifest`, and its operations by role."""
    parsed = json.loads(document.read_bytes())
    group, _, version = manifest["apiVersion"].rpartition("/")
    gvk = manifest["kind"], group, version
    return get_kind_type_name(parsed, *gvk), get_kind_operations(parsed, *gvk)


def _find_attribute(parent, name):
    """Return the attribute `name` of `parent`, whose case a generator may change. A class sorts before its module."""
    return next(getattr(parent, attribute) for attribute in dir(parent) if fold_name(attribute) == fold_name(name))


def _import_submodule(parent, name):
    module_name = next(
        module.name for module in pkgutil.iter_modules(parent.__path__) if fold_name(module.name) == fold_name(name)
    )
    return importlib.import_module(f"{parent.__name__}.{module_name}")


def _build_interface(call_operation, build_model, build_patch_model):
    return SimpleNamespace(
        create=lambda body: call_operation("create", body=build_model(body)),
        get=lambda name: call_operation("get", name),
        list=lambda: call_operation("list"),
        patch=lambda name, body: call_operation("patch", name, body=build_patch_model(body)),
        apply=lambda body: call_operation(
            "apply", body["metadata"]["name"], body=build_model(body), field_manager="test"
        ),
        delete=lambda name: call_operation("delete", name),
    )


def load_openapi_generator_client(cluster, document, manifest):
    package = importlib.import_module("kube_client")
    type_name, operations = _get_type_name_and_operations(document, manifest)
    configuration = package.Configuration(host=cluster.url, access_token=cluster.token, ssl_ca_cert=str(cluster.ca))
    api = getattr(package, f"{operations['get']['tags'][0]}Api")(package.ApiClient(configuration))

    def call_operation(role, *arguments, **options):
        try:
            response = _find_attribute(api, operations[role]["operationId"])("default", *arguments, **options)
        except package.ApiException as error:
            response = error.data
        return response if isinstance(response, dict) else response.to_dict()

    return _build_interface(call_operation, _find_attribute(package, type_name).from_dict, dict)


def load_openapi_python_client(cluster, document, manifest):
    package, models = importlib.import_module("kube"), importlib.import_module("kube.models")
    type_name, operations = _get_type_name_and_operations(document, manifest)
    client = package.AuthenticatedClient(
        cluster.url, token=cluster.token, verify_ssl=str(cluster.ca), raise_on_unexpected_status=True
    )
    api = _import_submodule(importlib.import_module("kube.api"), operations["get"]["tags"][0])

    def call_operation(role, *arguments, **options):
        operation = _import_submodule(api, operations[role]["operationId"])
        return operation.sync("default", *arguments, client=client, **options).to_dict()

    return _build_interface(
        call_operation,
        _find_attribute(models, type_name).from_dict,
        _find_attribute(models, f"{type_name}Patch").from_dict,
    )
