"""SmolLM2-135M, converted and served for real. It stands where the fallback would."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import jsonschema
import psutil
import pytest
from huggingface_hub import hf_hub_download

from genie_agent.llm.client import ModelClient, or_embedded
from genie_agent.llm.embedded.catalog import CONTEXT_TOKENS, FALLBACK
from genie_agent.llm.embedded.convert import DESCRIPTION_FILES, convert
from support.site import eventually

SERVE = [sys.executable, "-m", "genie_agent.llm.embedded", "serve"]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "read_file",
            "description": "Read a file",
            "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
        },
    }
]


def model_path(cache):
    folder = cache / "genie-agent" / "models"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / FALLBACK.filename


def environment(cache):
    return os.environ | {"XDG_CACHE_HOME": str(cache)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(cache):
    port = free_port()
    process = subprocess.Popen(
        [*SERVE, str(port)],
        env=environment(cache),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
    with process, client:
        try:
            while not is_ready(client):
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.05)
            yield process, client
        finally:
            process.kill()


def is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/health").status_code == 200
    return False


def serve_until_it_fails(cache, port):
    return subprocess.run(
        [*SERVE, str(port)], env=environment(cache), capture_output=True, text=True, timeout=60
    )


def chat(client, question, system="You are helpful.", **options):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    request = {"model": "any name", "messages": messages, "temperature": 0, "max_tokens": 1}
    return client.post("/v1/chat/completions", json=request | options)


def content(response):
    return response.raise_for_status().json()["choices"][0]["message"]["content"]


def cached_share(response):
    usage = response.raise_for_status().json()["usage"]
    return usage["prompt_tokens_details"]["cached_tokens"] / usage["prompt_tokens"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    names = (*DESCRIPTION_FILES, "model.safetensors")
    files = [hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", f) for f in names]
    convert(Path(files[0]).parent, model_path(cache))
    yield cache
    model_path(cache).unlink()


@pytest.fixture(scope="module")
def server(cache):
    with serving(cache) as server:
        yield server


@pytest.fixture
def client(server):
    return server[1]


def test_the_converted_model_knows_a_fact(client):
    # In its own chat format, since the server has the fallback's.
    prompt = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    request = {"prompt": prompt, "temperature": 0, "n_predict": 10}
    assert "Paris" in client.post("/completion", json=request).json()["content"]


def test_the_converted_model_keeps_track_of_word_order(client):
    # Copying needs the rotary rows of the attention weights in llama.cpp's order.
    words = "walrus pencil orange ladder violin cactus"
    request = {"prompt": f"{words}\n{words}\nwalrus pencil", "temperature": 0, "n_predict": 4}
    completion = client.post("/completion", json=request).json()["content"]
    assert completion == " orange ladder violin cactus"


def test_three_alternating_system_prompts_all_stay_cached(client):
    systems = [f"{job} Be brief and exact. " * 6 for job in ("Judge it.", "Help out.", "Vet this.")]
    for system in systems:
        assert cached_share(chat(client, "One?", system)) < 0.4  # The template's opening is shared.
    for system in systems:
        assert cached_share(chat(client, "Two?", system)) > 0.7


def test_a_schema_binds_the_answer_and_keeps_the_prefix_with_the_tools(client):
    def action(name):
        return {
            "type": "object",
            "properties": {"action": {"const": name}},
            "required": ["action"],
            "additionalProperties": False,
        }

    schema = {
        "anyOf": [{"$ref": "#/$defs/Read"}, {"$ref": "#/$defs/Reply"}],
        "$defs": {"Read": action("read"), "Reply": action("reply")},
    }
    chat(client, "Read flake.nix", tools=TOOLS).raise_for_status()
    response = chat(
        client,
        "Read flake.nix",
        tools=TOOLS,
        tool_choice="none",
        response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
        max_tokens=40,
    )
    jsonschema.validate(json.loads(content(response)), schema)
    assert cached_share(response) > 0.9


def test_tools_calls_and_results_reach_the_prompt(client):
    function = {"name": "read_file", "arguments": '{"path": "a.nix"}'}
    messages = [
        {"role": "user", "content": "Read a.nix"},
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": "{ answer = 42; }"},
        {"role": "system", "content": "Reply now."},
    ]
    rendered = client.post("/apply-template", json={"messages": messages, "tools": TOOLS})
    prompt = rendered.json()["prompt"]
    assert json.dumps(TOOLS) in prompt
    assert '<tool_call>\n{"name": "read_file", "arguments": {"path": "a.nix"}}' in prompt
    assert "{ answer = 42; }" in prompt
    assert "Reply now." in prompt


def test_an_over_long_prompt_is_an_error(client):
    response = chat(client, "word " * CONTEXT_TOKENS)
    assert response.status_code == 400
    assert response.json()["error"]["type"] == "exceed_context_size_error"
    assert response.json()["error"]["n_ctx"] == CONTEXT_TOKENS


@pytest.mark.parametrize("path", ["/", "/index.html", "/slots"])
def test_there_is_no_web_interface_or_view_of_prompts(client, path):
    assert client.get(path).status_code in {404, 501}


def test_web_pages_may_not_read_its_answers(client):
    response = client.get("/v1/models", headers={"Origin": "https://example.org"})
    assert response.headers.get("Access-Control-Allow-Origin") not in {"*", "https://example.org"}


def test_it_listens_on_loopback_only(server):
    process, client = server
    sockets = psutil.Process(process.pid).net_connections()
    listening = [s.laddr for s in sockets if s.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", client.base_url.port)]


def test_it_prints_nothing_of_good_or_bad_requests_and_ends_on_sigterm(cache):
    with serving(cache) as (process, client):
        chat(client, "Private words").raise_for_status()
        assert client.post("/v1/chat/completions", content='{"a": "Private words').is_error
        assert chat(client, "", messages=[{"content": "Private words"}]).is_error
        process.terminate()
        assert process.communicate(timeout=30)[0] == ""


def test_a_port_in_use_is_an_error(cache, client):
    result = serve_until_it_fails(cache, client.base_url.port)
    assert result.returncode == 1
    assert f"on 127.0.0.1:{client.base_url.port}" in result.stderr


def test_a_damaged_model_is_an_error_that_names_the_file(tmp_path):
    model_path(tmp_path).write_bytes(b"GGUF, but no more")
    result = serve_until_it_fails(tmp_path, free_port())
    assert result.returncode == 1
    assert f"cannot serve {model_path(tmp_path)}" in result.stderr


def test_without_a_model_it_says_to_fetch_one(tmp_path):
    result = serve_until_it_fails(tmp_path, free_port())
    assert result.returncode == 1
    assert "fetch" in result.stderr


@pytest.mark.parametrize("port", ["0", "65536", "http"])
def test_a_bad_port_is_a_usage_error(tmp_path, port):
    result = serve_until_it_fails(tmp_path, port)
    assert result.returncode == 2
    assert "is not a port" in result.stderr


def test_genie_reaches_it_on_a_socket_that_no_other_user_can_open(cache, site):
    site.config.write_text(f'state_dir = "state"\nruntime_dir = "{site.run_dir}"\n')
    site.env["XDG_CACHE_HOME"] = str(cache)
    supervisor = site.up()
    children = psutil.Process(supervisor.pid).children()
    (server,) = [child for child in children if "serve" in child.cmdline()]
    assert server.net_connections("inet") == []
    assert (site.run_dir / "model.sock").stat().st_mode & 0o077 == 0


async def test_the_client_calls_it_there(cache, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("run") / "model.sock"
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("GENIE_EMBEDDED_SOCKET", str(path))
    probe = httpx.Client(transport=httpx.HTTPTransport(uds=str(path)), base_url="http://localhost")
    client = ModelClient(or_embedded(None), None)
    with probe, subprocess.Popen([*SERVE, path]) as process:
        try:
            eventually(lambda: is_ready(probe))
            assert await client.served_context() == CONTEXT_TOKENS
        finally:
            process.kill()
            await client.close()
