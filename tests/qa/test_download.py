"""Downloads from a server on loopback that drops its connections, and from a hub that fails."""

import hashlib
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from qa import UserError
from qa.config.schema import Pretrained
from qa.pretrained.fetch import fetch
from qa.system import download

CONTENT = random.Random(0).randbytes(3_000_000)


class Dropping(BaseHTTPRequestHandler):
    """It sends a third of the file at most. A server that knows no ranges drops only its first connection."""

    def do_GET(self):
        ranged = self.server.ranges and "Range" in self.headers
        first = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) if ranged else 0
        self.server.starts.append(first)
        self.send_response(206 if ranged else 200)
        self.send_header("Content-Length", str(len(CONTENT) - first))
        if ranged:
            self.send_header("Content-Range", f"bytes {first}-{len(CONTENT) - 1}/{len(CONTENT)}")
        if self.server.ranges is None:
            self.send_header("Accept-Ranges", "none")
        self.end_headers()
        drops = self.server.ranges or len(self.server.starts) == 1
        self.wfile.write(CONTENT[first:][: 1_000_000 if drops else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    for name, value in {"QA_OFFLINE": "0", "NO_PROXY": "127.0.0.1", "QA_CACHE": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(download, "PAUSE_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Dropping) as server:
        server.starts, server.ranges, server.handle_error = [], True, lambda *arguments: None
        url = f"http://127.0.0.1:{server.server_port}/vectors.zip"
        server.file = download.Download(url, f"sha256:{hashlib.sha256(CONTENT).hexdigest()}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("ranges", [True, False, None], ids=["ranges", "ranges ignored", "ranges declined"])
def test_a_dropped_download_is_completed(ranges, server):
    server.ranges = ranges
    assert server.file.fetch().read_bytes() == CONTENT
    assert (max(server.starts) > 1_500_000) == bool(ranges)


def test_a_later_command_goes_on_where_an_earlier_one_gave_up(server, monkeypatch):
    monkeypatch.setattr(download, "TRIES", 2)
    with pytest.raises(UserError, match="goes on from where this one stopped"):
        server.file.fetch()
    assert server.file.fetch().read_bytes() == CONTENT  # two tries would not do from the start


class Failing(Dropping):
    """As a proxy, it refuses. As a hub, it answers with a web page, or lists a file and never sends it."""

    def do_CONNECT(self):
        self.send_error(407)

    def do_GET(self):
        commit, file = "1" * 40, {"type": "file", "path": "config.json", "size": 9, "oid": "2" * 40}
        listing = json.dumps([file] if "/tree/" in self.path else {"id": "owner/encoder", "sha": commit})
        body = "<html>Log in</html>" if self.server.fault == "page" else listing if "/api/" in self.path else ""
        self.send_response(200)
        for name, value in {"X-Repo-Commit": commit, "ETag": file["oid"], "Content-Length": len(body) or 9}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    do_HEAD = do_GET


@pytest.mark.parametrize("fault", ["proxy", "hang-up", "page"])
def test_a_fault_on_the_way_to_the_hub_is_one_message(fault, server, tmp_path, monkeypatch, request):
    hub = pytest.importorskip("huggingface_hub", reason="needs the extra `transformer`")
    server.RequestHandlerClass, server.fault, address = Failing, fault, f"127.0.0.1:{server.server_port}"
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "" if fault == "proxy" else "127.0.0.1")
    monkeypatch.setenv("https_proxy", f"http://{address}")
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"{'https' if fault == 'proxy' else 'http'}://{address}")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    hub.close_session()  # it has read the proxies
    request.addfinalizer(hub.close_session)
    with pytest.raises(UserError, match="it cannot be downloaded"):
        fetch(Pretrained("owner/encoder", None))
