"""Downloads, from a server of the test's own."""

import os
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from vidcap.artifacts.errors import InputError
from vidcap.artifacts.files import digest
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.listing import feature_lines
from vidcap.extractors.backbones.table import BACKBONES
from vidcap.extractors.weights import download
from vidcap.extractors.weights.files import WebFile

BODY = bytes(range(256)) * 40


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        found = self.server.fault != "absent" and "open_clip_model" not in self.path
        found &= self.server.revision in self.path
        self.send_response(self.server.busy.pop(0) if self.server.busy else 200 if found else 404)
        self.send_header(
            "Content-Type", "text/html" if self.server.fault == "page" else "binary/octet-stream"
        )
        self.send_header("Content-Length", str(len(BODY)))
        self.send_header("ETag", f'"{digest(BODY)}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()

    def do_GET(self):
        if self.path.startswith("/moved/"):
            self.send_response(302)
            self.send_header("Content-Type", "text/html")
            self.send_header("Location", self.path.removeprefix("/moved"))
            self.end_headers()
            return
        self.do_HEAD()
        if self.server.fault == "stalled":
            self.rfile.read(1)  # until the client hangs up
            return
        self.wfile.write({"cut": BODY[:999], "altered": BODY[::-1]}.get(self.server.fault, BODY))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.requests, server.url = None, [], f"http://127.0.0.1:{server.server_port}"
        server.busy, server.revision = [], ""
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def dead_url(server):
    """A port that is ours, and refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def publish_c3d(monkeypatch, url):
    source = WebFile(f"{url}/c3d.pth", digest(BODY)[:8])
    monkeypatch.setitem(BACKBONES, "c3d", replace(BACKBONES["c3d"], source=source))


def listed_on_disk(name):
    header, *rows = feature_lines()
    (row,) = (row for row in rows if row.startswith(f"{name} "))
    return row[header.index("on disk") :].split()[0]


def test_a_file_is_fetched_once_and_then_listed(server, monkeypatch):
    publish_c3d(monkeypatch, server.url)
    assert listed_on_disk("c3d") == "no"
    weights = find_weights("c3d")
    assert (Path(weights.path).read_bytes(), weights.sha256) == (BODY, digest(BODY))
    assert find_weights("c3d") == weights
    assert server.requests == ["/c3d.pth"]
    assert listed_on_disk("c3d") == "yes"
    Path(weights.path).write_bytes(BODY[:99])
    with pytest.raises(InputError, match=r"is damaged.*Delete it"):
        find_weights("c3d")


@pytest.mark.parametrize(
    ("fault", "message"),
    [("cut", "broke off"), ("altered", "SHA-256"), ("page", "a web page"), ("absent", "answered 404")],
)
def test_a_bad_download_leaves_nothing_and_the_next_succeeds(fault, message, server, monkeypatch, tmp_path):
    publish_c3d(monkeypatch, server.url)
    server.fault = fault
    with pytest.raises(InputError, match=f"cannot fetch the weights of c3d: .*{message}.*--weights c3d=FILE"):
        find_weights("c3d")
    assert not list((tmp_path / "home" / "weights").iterdir())
    server.fault = None
    assert find_weights("c3d").sha256 == digest(BODY)


def test_a_redirect_is_followed_and_nothing_is_printed(server, monkeypatch, capfd):
    publish_c3d(monkeypatch, f"{server.url}/moved")
    assert download.download(BACKBONES["c3d"].source).read_bytes() == BODY
    assert capfd.readouterr() == ("", "")


def test_a_busy_server_is_tried_again_but_not_for_ever(server, monkeypatch):
    publish_c3d(monkeypatch, server.url)
    monkeypatch.setattr(download, "WAITS_SECONDS", (0, 0))
    server.busy = [503, 429, 500, 502]
    with pytest.raises(InputError, match="answered 500"):
        find_weights("c3d")
    assert find_weights("c3d").sha256 == digest(BODY)


def test_a_stalled_download_times_out(server, monkeypatch):
    publish_c3d(monkeypatch, server.url)
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.5)
    server.fault = "stalled"
    with pytest.raises(InputError, match=r"broke off.*timed out"):
        find_weights("c3d")


def test_a_home_that_cannot_be_written_is_named(server, monkeypatch, tmp_path):
    publish_c3d(monkeypatch, server.url)
    (tmp_path / "file").touch()
    monkeypatch.setenv("VIDCAP_HOME", str(tmp_path / "file"))
    with pytest.raises(InputError, match=r"is not writable.*set VIDCAP_HOME"):
        find_weights("c3d")


def test_no_network_is_named(dead_url, monkeypatch):
    publish_c3d(monkeypatch, dead_url)
    with pytest.raises(InputError, match="no network connection"):
        find_weights("c3d")


def with_hub_at(url, tmp_path, *command, **more):
    """In a process of its own, since the Hub's library reads its settings at import."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))
    }
    environment |= {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    return subprocess.run(command, env=environment | more, capture_output=True, text=True, timeout=60)


def test_the_hub_gives_the_first_file_that_it_has_and_is_not_asked_again(server, dead_url, tmp_path):
    code = (
        "import sys; from vidcap.extractors.backbones import listing, finding; listing.feature_lines();"
        "print(finding.find_weights('clip-vit-b16').sha256, 'torch' in sys.modules)"
    )
    for url in (server.url, dead_url):
        done = with_hub_at(url, tmp_path, sys.executable, "-c", code)
        assert done.stdout.split() == [digest(BODY), "False"], done.stderr
    assert server.requests[-1] == "/timm/vit_base_patch16_clip_224.openai/resolve/main/model.safetensors"


@pytest.mark.parametrize("revision", ["a" * 40, "main"])
def test_the_hub_is_asked_for_the_pinned_revision_and_again_if_it_is_busy(server, tmp_path, revision):
    server.busy, server.revision = [429], f"/{revision}/"
    code = (
        "from vidcap.extractors.weights import download, files;"
        "source = files.HubFile('a/b', revision='a' * 40);"
        "assert download.download(source) == download.on_disk(source)"
    )
    done = with_hub_at(server.url, tmp_path, sys.executable, "-c", code)
    assert done.returncode == 0, done.stderr
    assert server.requests[1] == f"/a/b/resolve/{'a' * 40}/model.safetensors"
    assert server.requests[-1] == f"/a/b/resolve/{revision}/model.safetensors"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("unreachable", "no network connection"),
        ("offline", "HF_HUB_OFFLINE"),
        ("absent", "the server has no model.safetensors"),
        ("other file", "is not the published file of resnet18"),
        ("truncated file", "is truncated or damaged"),
    ],
)
def test_the_command_exits_2_before_any_video_is_read(fault, message, server, dead_url, tmp_path):
    server.fault = fault
    (tmp_path / "clip.mp4").write_text("reading this would record it as failed")
    (tmp_path / "cut.pth").write_bytes(b"PK\x03\x04" + BODY)
    command = [
        Path(sys.executable).with_name("vidcap-extract"),
        tmp_path / "clip.mp4",
        "--features",
        "resnet18",
    ]
    command += ["--cache", tmp_path / "cache"]
    command += ["--weights", f"resnet18={tmp_path / 'cut.pth'}"] if fault == "truncated file" else []
    url = dead_url if fault == "unreachable" else server.url
    done = with_hub_at(url, tmp_path, *command, HF_HUB_OFFLINE=str(int(fault == "offline")))
    assert done.returncode == 2
    assert message in done.stderr
    assert "--weights resnet18=FILE" in done.stderr
    assert "Traceback" not in done.stderr
    assert "clip" not in done.stdout
