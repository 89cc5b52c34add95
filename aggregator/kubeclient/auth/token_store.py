"""Save refreshed OIDC tokens to the kubeconfig that contained the old ones.

This edits YAML nodes instead of loaded values, so that all other values keep their formatting and quotes.
"""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import yaml

from aggregator.core.errors import SourceError
from aggregator.kubeclient.auth.entries import read_file

_LOCK_TIMEOUT_SECONDS = 5


def check_can_save_tokens(file: Path, user_name: str, refresh_token: str) -> None:
    """Raise SourceError if using `refresh_token` might leave `file` without a valid refresh token."""
    if not os.path.isfile(file) or not os.access(file, os.W_OK):
        raise SourceError(f"the OIDC id-token has expired, and a new one could not be saved in {file}")
    _, config = _load_provider_config(file, user_name)
    if _get_scalar_value(_get_node(config, "refresh-token")) != refresh_token:
        raise SourceError(f"the OIDC refresh-token in {file} has changed")


def save_tokens(file: Path, user_name: str, tokens: Mapping[str, str]) -> None:
    """Write `tokens` to the `auth-provider` config of `user_name` in `file`. Raise SourceError."""
    try:
        with _lock_kubeconfig(file):
            root, config = _load_provider_config(file, user_name)
            config.value = [(key, value) for key, value in config.value if _get_scalar_value(key) not in tokens]
            config.value += [(_build_quoted_node(key), _build_quoted_node(value)) for key, value in tokens.items()]
            content = yaml.serialize(root, width=sys.maxsize, allow_unicode=True).encode()
            # Writing in place keeps the file's owner, mode and links, and makes no second copy of its secrets.
            with file.open("r+b") as stream:
                stream.write(content)
                stream.truncate()
    except OSError as error:
        raise SourceError(f"cannot save the new OIDC tokens in {file}: {error.strerror}") from None


@contextmanager
def _lock_kubeconfig(file: Path) -> Iterator[None]:
    """Acquire the lock file that kubectl uses for writes (client-go tools/clientcmd/loader.go, lockFile).

    If that fails, continue without the lock, because the new refresh token would otherwise be lost.
    """
    lock = Path(f"{file}.lock")
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    is_locked = False
    while not is_locked and time.monotonic() < deadline:
        try:
            lock.touch(exist_ok=False)
            is_locked = True
        except FileExistsError:
            time.sleep(0.05)
        except OSError:
            break
    try:
        yield
    finally:
        if is_locked:
            lock.unlink(missing_ok=True)


def _load_provider_config(file: Path, user_name: str) -> tuple[yaml.Node, yaml.MappingNode]:
    """Return the root node of `file`, and the `auth-provider` config node of `user_name`."""
    try:
        root = yaml.compose(read_file(file), yaml.CSafeLoader)
    except yaml.YAMLError:
        raise SourceError(f"cannot save OIDC tokens in {file}: it is not one YAML document") from None
    users = _get_node(root, "users")
    if root and isinstance(users, yaml.SequenceNode):
        for item in users.value:
            config = _get_node(item, "user", "auth-provider", "config")
            if _get_scalar_value(_get_node(item, "name")) == user_name and isinstance(config, yaml.MappingNode):
                return root, config
    raise SourceError(f'cannot save OIDC tokens in {file}: it has no auth-provider for "{user_name}"')


def _get_node(node: yaml.Node | None, *path: str) -> yaml.Node | None:
    for name in path:
        if not isinstance(node, yaml.MappingNode):
            return None
        node = next((value for key, value in node.value if _get_scalar_value(key) == name), None)
    return node


def _get_scalar_value(node: yaml.Node | None) -> str | None:
    return node.value if isinstance(node, yaml.ScalarNode) else None


def _build_quoted_node(text: str) -> yaml.ScalarNode:
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, style='"')
