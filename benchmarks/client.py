"""A timed HTTP client for both servers. Timings end at the last byte and exclude verification."""

import re
import subprocess
import time

import msgspec
from isal import igzip

from tests.harness import tools
from tests.harness.http import open_connection

JSON_MEDIA_TYPE = "application/json"
PROTOBUF_MEDIA_TYPE = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"
V2_PATH = "/openapi/v2"


class TimedResponse:
    def __init__(self, response):
        self.status, self.etag, self._raw_content = response.status, response.headers.get("ETag"), response.read()
        self.finished_at = time.perf_counter()
        self._is_gzipped = response.headers.get("Content-Encoding") == "gzip"

    @property
    def content(self):
        return igzip.decompress(self._raw_content) if self._is_gzipped else self._raw_content


class BenchmarkClient:
    def __init__(self, server):
        self.url = server.url
        self._authorization = {"Authorization": f"Bearer {server.token}"} if hasattr(server, "token") else {}
        self._connection = open_connection(server.url, server.ca, timeout=600)

    def get(self, path, accept=JSON_MEDIA_TYPE, etag=None, encoding="gzip"):
        headers = {"Accept": accept, "Accept-Encoding": encoding, **self._authorization}
        headers |= {"If-None-Match": etag} if etag else {}
        try:
            self._connection.request("GET", path, headers=headers)
            return TimedResponse(self._connection.getresponse())
        except ConnectionError:  # the server closed an idle connection
            self._connection.close()
            self._connection.request("GET", path, headers=headers)
            return TimedResponse(self._connection.getresponse())

    def post(self, path, body):
        self._connection.request("POST", path, body.encode(), {"Content-Type": JSON_MEDIA_TYPE, **self._authorization})
        return TimedResponse(self._connection.getresponse())

    def measure_latency(self, path, **options):
        start_time = time.perf_counter()
        response = self.get(path, **options)
        assert response.status == 200, (path, response.status)
        return response.finished_at - start_time

    def download_all(self):
        """Return the v2 response, and the v3 responses by path."""
        v2 = self.get(V2_PATH)
        index = msgspec.json.decode(self.get("/openapi/v3").content)["paths"]
        return v2, {path: self.get(entry["serverRelativeURL"]) for path, entry in index.items()}

    def wait_for_change(self, path, accept, etag, marker):
        """Poll until the document contains `marker`. Return the response and the seconds spent checking stale ones."""
        check_seconds = 0.0
        while True:
            response = self.get(path, accept, etag)
            if response.status == 200:
                if marker in response.content:
                    return response, check_seconds
                etag, check_seconds = response.etag, check_seconds + time.perf_counter() - response.finished_at
            time.sleep(0.001)

    def measure_request_rate(self, path, etag=None):
        headers = {"Accept-Encoding": "gzip", **self._authorization} | ({"If-None-Match": etag} if etag else {})
        assert self.get(path, etag=etag).status == (304 if etag else 200)
        command = [
            tools.install_conda_packages("wrk") / "wrk",
            "--threads=1",
            "--connections=8",
            "--duration=5s",
            "--timeout=10s",
        ]
        command += [f"--header={name}: {value}" for name, value in headers.items()]
        stdout = subprocess.run([*command, self.url + path], capture_output=True, text=True, check=True).stdout
        assert "Non-2xx" not in stdout, stdout
        assert "Socket errors" not in stdout, stdout
        return float(re.search(r"Requests/sec:\s+([\d.]+)", stdout)[1])
