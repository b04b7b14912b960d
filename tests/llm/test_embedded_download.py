"""The `fetch` command and the real hub client, against a stand-in hub on loopback."""

import hashlib
import json
import os
import pty
import subprocess
import sys
import termios
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import pytest

from genie_agent.llm.embedded.catalog import (
    DEFAULT,
    FALLBACK,
    FALLBACK_WEIGHTS,
    installed,
    models_dir,
)

FETCH = [sys.executable, "-m", "genie_agent.llm.embedded", "fetch"]
DEFAULT_URL = f"/{DEFAULT.repository}/resolve/main/{DEFAULT.filename}"
WEIGHTS_URL, SECOND_URL = (f"/{FALLBACK.repository}/resolve/main/{n}" for n in FALLBACK_WEIGHTS)
DEFAULT_BYTES = b"GGUF" + bytes(4096)


def safetensors(dtype="BF16", name="model.norm.weight"):
    """One vector of 32 ones."""
    entry = {"dtype": dtype, "shape": [32], "data_offsets": [0, 64]}
    header = json.dumps({name: entry}).encode()
    return len(header).to_bytes(8, "little") + header + b"\x80\x3f" * 32


def tiny_checkpoint():
    sizes = "vocab_size max_position_embeddings num_hidden_layers hidden_size intermediate_size"
    others = "num_attention_heads num_key_value_heads rms_norm_eps rope_theta"
    documents = {
        "config.json": dict.fromkeys(f"{sizes} {others}".split(), 1)
        | {"model_type": "smollm3", "bos_token_id": 0, "eos_token_id": 0},
        "tokenizer.json": {"model": {"vocab": {"a": 0}, "merges": ["a a"]}, "added_tokens": []},
    }
    second = safetensors(name="model.layers.0.input_layernorm.weight")
    return {WEIGHTS_URL: safetensors(), SECOND_URL: second} | {
        f"/{FALLBACK.repository}/resolve/main/{name}": json.dumps(document).encode()
        for name, document in documents.items()
    }


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.files = {DEFAULT_URL: DEFAULT_BYTES} | tiny_checkpoint()
        self.statuses = {}
        self.claimed_sizes = {}
        self.requests = []
        self.downloading = threading.Event()
        self.may_finish = threading.Event()
        self.may_finish.set()


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, request = self.server, (self.command, self.path)
        hub.requests.append(request)
        status = hub.statuses.get(request, 200 if self.path in hub.files else 404)
        body = hub.files[self.path] if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Linked-Size", hub.claimed_sizes.get(self.path, len(body)))
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return body

    def do_GET(self):
        if body := self.do_HEAD():
            self.server.downloading.set()
            self.server.may_finish.wait()
            with suppress(ConnectionError):
                self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub-client"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hub
        hub.may_finish.set()
        hub.shutdown()


def fetch():
    result = subprocess.run(FETCH, capture_output=True, text=True, timeout=120)
    assert result.stdout == ""
    assert "Traceback" not in result.stderr
    return result


def start_stalled_fetch(hub):
    hub.may_finish.clear()
    process = subprocess.Popen(FETCH, stderr=subprocess.DEVNULL)
    assert hub.downloading.wait(60)
    return process


def files_kept():
    return {path.name for path in models_dir().iterdir()} - {".lock"}


def assert_failed(result, cause):
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert files_kept() == set()


def test_the_default_is_downloaded_once(hub):
    assert fetch().returncode == 0
    assert installed().path.read_bytes() == DEFAULT_BYTES
    assert files_kept() == {DEFAULT.filename}

    hub.requests.clear()
    second = fetch()
    assert (second.returncode, second.stderr, hub.requests) == (0, "", [])


def test_a_terminal_shows_a_progress_bar():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    subprocess.run(FETCH, stderr=terminal, check=True, timeout=120)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as output, suppress(OSError):  # EIO marks the end.
        while chunk := output.read(4096):
            shown += chunk
    assert b"100%" in shown


@pytest.mark.parametrize("status", [403, 404])
def test_a_refused_default_gives_the_fallback_and_a_warning_at_every_start(hub, status):
    hub.statuses["HEAD", DEFAULT_URL] = status
    first = fetch()
    assert files_kept() == {FALLBACK.filename}
    assert [t.data.tolist() for t in gguf.GGUFReader(installed().path).tensors] == [[1.0] * 32] * 2

    hub.requests.clear()
    for result in (first, fetch()):
        assert result.returncode == 0
        assert "answers are weak" in result.stderr
        assert f"delete {FALLBACK.path}" in result.stderr
    assert hub.requests == []


@pytest.mark.parametrize(("method", "status"), [("HEAD", 503), ("HEAD", 429), ("GET", 403)])
def test_a_passing_failure_does_not_settle_on_the_fallback(hub, method, status):
    hub.statuses[method, DEFAULT_URL] = status
    assert_failed(fetch(), f"cannot download {DEFAULT.name}")


def test_a_download_cut_short_is_not_installed(hub):
    hub.claimed_sizes[DEFAULT_URL] = 2 * len(DEFAULT_BYTES)
    assert_failed(fetch(), f"cannot download {DEFAULT.name}")


def test_an_unreachable_hub_is_one_line(hub):
    hub.shutdown()
    hub.server_close()
    result = fetch()
    assert_failed(result, os.environ["HF_ENDPOINT"])
    assert len(result.stderr.splitlines()) == 1


def test_a_hub_that_refuses_both_models_is_an_error(hub):
    hub.files.clear()
    assert_failed(fetch(), f"refuses {FALLBACK.name}")


def test_too_little_disk_space_is_reported_before_downloading(hub):
    hub.claimed_sizes[DEFAULT_URL] = 10**18
    assert_failed(fetch(), "disk space")
    assert not hub.downloading.is_set()


def test_a_web_page_is_not_installed_as_the_model(hub):
    hub.files[DEFAULT_URL] = b"<html>Please sign in</html>"
    assert_failed(fetch(), "not a GGUF model")


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (b"<html>Please sign in</html>", "not a safetensors file"),
        (safetensors()[:-1], "cut short"),
        (safetensors("F16"), "not a bfloat16 tensor"),
    ],
    ids=["page", "short", "float16"],
)
def test_a_checkpoint_that_cannot_be_converted_leaves_nothing(hub, weights, cause):
    del hub.files[DEFAULT_URL]
    hub.files[WEIGHTS_URL] = weights
    assert_failed(fetch(), cause)


def test_sigterm_leaves_nothing(hub):
    with start_stalled_fetch(hub) as process:
        process.terminate()
    assert files_kept() == set()


def test_the_run_after_a_kill_starts_clean(hub):
    with start_stalled_fetch(hub) as process:
        process.kill()
    assert installed() is None

    hub.may_finish.set()
    assert fetch().returncode == 0
    assert files_kept() == {DEFAULT.filename}


def test_two_starts_share_one_download(hub):
    first = start_stalled_fetch(hub)
    with first, subprocess.Popen(FETCH, stderr=subprocess.PIPE, text=True) as second:
        notice = second.stderr.readline()
        hub.may_finish.set()
    assert "Waiting" in notice
    assert (first.returncode, second.returncode) == (0, 0)
    assert hub.requests.count(("GET", DEFAULT_URL)) == 1
