"""Records a real kube-apiserver's results for the CEL test expressions in tests/tables/cel_results.json."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness.api_server import ApiServer
from tests.harness.cel_results import RECORDING_PATH, fetch_server_results


def main() -> None:
    """Start an API server and overwrite the recording."""
    with TemporaryDirectory() as directory, ApiServer(Path(directory)) as api_server:
        results = fetch_server_results(api_server)
    RECORDING_PATH.write_text(json.dumps(results, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
