from pathlib import Path

import pytest

from genie_agent.config.credentials import build_redactor, read_credential
from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError

MODEL = '[model]\nbase_url = "http://127.0.0.1:1/v1/"\nid = "m"\n'


@pytest.fixture
def loaded(tmp_path):
    def loaded(text):
        file = tmp_path / "config.toml"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return load(str(file))

    return loaded


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('stat_dir = "x"', "stat_dir: unknown key; rename it to state_dir"),
        ("[Eval]", "Eval: unknown key; rename it to eval"),
        ("[eval]\nzzz = 1", "eval.zzz: unknown key; remove it, or use one of backend"),
        ('[eval]\nisolation = "auto"', "move it above the first [table]"),
        ('isolation = "yes"', "isolation: it must be 'auto' or 'required'"),
        ('[eval]\nmemory_max = "lots"', 'eval.memory_max: write a size, such as "512MiB"'),
        ("[eval]\ntimeout_s = 0", "eval.timeout_s: it must be greater than 0"),
        ("[eval]\ntimeout_s = true", "eval.timeout_s: it must be a valid number"),
        ('trusted_mxids = ["@a:b", "bob"]', "trusted_mxids[1]: write a full Matrix id"),
        ('[model]\nid = "m"', "model.base_url: this key is required"),
        ('[model]\nid = "m"\nbase_url = "localhost:80"', "model.base_url: write the whole address"),
        ('[web]\nsearch_url = "http://:key@h"', "web.search_url: leave out the user name"),
        ('[net]\nallow = ["h:https"]', "net.allow[0]: write a host and its port"),
        ('[eval.kubernetes]\nnamespace = "a.b"', "eval.kubernetes.namespace: it must match"),
        ('model = "qwen"', "model: write this as a table"),
        (f'runtime_dir = "/{"x" * 99}"', "runtime_dir: choose a path of at most"),
        ('[eval]\ntimeout_s = "60"', "eval.timeout_s: write a number, without quotes"),
        pytest.param("a = " + "[" * 9000, "too deeply", id="deep"),
        pytest.param("a = " + "9" * 9000, "not valid TOML", id="long"),
        ("a = ", "not valid TOML"),
        ("a = 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_names_its_key_and_remedy(loaded, text, words):
    with pytest.raises(ConfigError) as error:
        loaded(text)
    assert words in str(error.value)


def test_a_mistake_is_told_once_and_without_its_value(loaded):
    with pytest.raises(ConfigError) as error:
        loaded(MODEL + 'key = "hunter2"')
    assert str(error.value).count("unknown key") == 1
    assert "hunter2" not in str(error.value)


def test_a_file_saved_on_windows_works(loaded):
    config = loaded(f'\ufeffisolation = "Required"\n{MODEL}'.replace("\n", "\r\n"))
    assert (config.isolation, config.model.base_url) == ("required", "http://127.0.0.1:1/v1")


def test_the_guard_inherits_all_but_the_key(loaded):
    guard = loaded(MODEL + 'key_file = "k"\n[guard.model]\nid = "small"').guard.model
    assert (guard.base_url, guard.id, guard.key_file) == ("http://127.0.0.1:1/v1", "small", None)


def test_paths_count_from_the_file(loaded, tmp_path):
    config = loaded('state_dir = "state"\nruntime_dir = "~/run"')
    assert (config.state_dir, config.runtime_dir) == (tmp_path / "state", Path.home() / "run")


def test_the_folders_default_to_xdg(monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/s")
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/r")
    assert load(None).runtime_dir == Path("/r/genie-agent")
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    assert load(None).runtime_dir == Path("/s/genie-agent/run")


@pytest.mark.parametrize("saved", ["abc123", "abc123\n", "\ufeffabc123\r\n\r\n", " abc123 "])
def test_a_key_file_works_however_it_was_saved(loaded, tmp_path, saved):
    (tmp_path / "k").write_bytes(saved.encode())
    assert read_credential(loaded(MODEL + 'key_file = "k"'), "model.key_file") == "abc123"


@pytest.mark.parametrize("saved", [None, "", "one\ntwo\n", "Bearer abc"])
def test_an_unusable_key_file_is_named(loaded, tmp_path, saved):
    if saved is not None:
        (tmp_path / "k").write_text(saved)
    with pytest.raises(ConfigError, match=r"model\.key_file"):
        read_credential(loaded(MODEL + 'key_file = "k"'), "model.key_file")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_secrets_that_would_match_nothing_are_refused(loaded, tmp_path, encoding):
    (tmp_path / "s").write_text("a-long-secret", encoding)
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        build_redactor(loaded('redactor.secret_files = ["s"]'))
