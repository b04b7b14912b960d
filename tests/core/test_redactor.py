"""Secrets are built at run time, so that the repository holds nothing shaped like one."""

import base64
import json
import random
import re
import string
import subprocess
import textwrap
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core.redactor import Redactor
from genie_agent.core.stand_ins import holds_stand_in, marked

rng = random.Random(1)
redact = Redactor().redact
redact_file = Redactor().redact_file


def chars(length, alphabet=string.ascii_letters + string.digits):
    return "".join(rng.choices(alphabet, k=length))


def b64(size, opening=b""):
    return base64.b64encode(opening + rng.randbytes(size)).decode()


def armour(edge, name="RSA PRIVATE KEY"):
    return f"-----{edge} {name}-----"


def nix(*arguments, stdin=None):
    command = ["nix", "--extra-experimental-features", "nix-command", *arguments]
    return subprocess.check_output(command, input=stdin, text=True)


VALUE = chars(32)
REVISION = rng.randbytes(20).hex()
STORE_PATH = f"/nix/store/{chars(32, '0123456789abcdfghijklmnpqrsvwxyz')}-secret"
BODY = textwrap.wrap(b64(215), 64)
KEY = [armour("BEGIN"), *BODY, armour("END")]
KEY_MARKER = "[redacted:private-key]"
KNOWN = "[redacted:known-secret]"
AWS_ID = "AKIA" + chars(16, string.ascii_uppercase + "234567")
GARAGE_ID = "GK" + rng.randbytes(12).hex()
TOKENS = [
    *(("github-token", f"gh{letter}_{chars(36)}") for letter in "pousr"),
    ("github-token", f"github_pat_{chars(22)}_{chars(59)}"),
    ("github-token", f"ghs_{4711}_eyJ{chars(30)}.{chars(300)}.{chars(40)}-{chars(40)}"),
    ("matrix-token", f"syt_{chars(7)}_{chars(20, string.ascii_letters)}_{chars(6)}"),
    ("matrix-token", f"mct_{chars(30)}_{chars(6)}"),
    ("matrix-token", base64.urlsafe_b64encode(b"0019location " + rng.randbytes(80)).decode()),
    ("anthropic-key", f"sk-ant-api03-{chars(40)}_{chars(40)}-AA"),
    ("claude-oauth-token", f"sk-ant-oat01-{chars(90)}"),
    ("claude-oauth-token", f"sk-ant-ort01-{chars(90)}"),
    ("gitlab-token", f"glpat-{chars(20)}"),
    ("gitlab-token", f"glrt-t1_{chars(30)}.{chars(9)}"),
    ("google-token", f"AIza{chars(35)}"),
    ("huggingface-token", f"hf_{chars(34)}"),
    ("npm-token", f"npm_{chars(36)}"),
    ("openai-token", f"sk-proj-{chars(58)}_{chars(58)}"),
    ("sendgrid-token", f"SG.{chars(22)}.{chars(43)}"),
    ("slack-token", f"xoxb-{10**11}-{10**12}-{chars(24)}"),
    ("stripe-token", f"sk_live_{chars(24)}"),
    ("tailscale-token", f"tskey-auth-{chars(12)}-{chars(32)}"),
    ("jwt", f"eyJ{chars(17)}.eyJ{chars(60)}.{chars(43)}"),
    ("password-hash", f"$6${chars(16)}${chars(40)}./{chars(44)}"),
    ("password-hash", f"$y$j9T${chars(22)}${chars(43)}"),
    ("password-hash", f"\\$2b\\$12\\${chars(53)}"),
    ("password-hash", f"$argon2id$v=19$m=65536,t=3,p=4${chars(22)}${chars(43)}"),
    ("s3-key-id", AWS_ID),
    ("s3-key-id", GARAGE_ID),
    ("age-key", "AGE-SECRET-KEY-1" + chars(58, "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L")),
    ("private-key", b64(32, bytes.fromhex("302e020100300506032b657004220420"))),
]
LABELLED = [
    'services.app.password = "{}";',
    'token = lib.mkForce "{}";',
    '{{ pkgs, token ? "{}" }}:',
    'clientSecret =\n      "{}";',
    "secret = ''\n  {}\n'';",
    '{{"api_key": "{}"}}',
    r'"{{\"access_token\":\"{}\"}}\n"',
    "registration_shared_secret: {}\r\n",
    "export SECRET_KEY_BASE={}\n",
    "DB_PASS='{}'",
    "PrivateKey = {}",
    "aws_secret_access_key = {}",
    "Secret key: {}",
    "curl -H 'Authorization: Bearer {}' -v",
    "Authorization: Basic {}",
    "curl -u me:{} -v",
    "run it with --token {} again",
    "My password is {}. Is that wrong?",
    "https://example.org/?private_token={}&ref=main",
    "access-tokens = git.example.org={} other.example.org=",
    '   12|   password = "{}";',
    'pskRaw = "{}";',
    'adminpass = "{}";',
    'privateKeyFile = "{}";',
    'keyFile = "{}";',
    'secretsFile = "{}";',
    'signKeyPath = "{}";',
    "psk_home={}",
    "APP_KEY=base64:{}",
    'environment.etc."admin-pass".text = "{}";',
    'passwordFile = pkgs.writeTextFile {{ name = "a"; text = "{}"; }};',
    'privateKeyFile = pkgs.writeText "wg" "{}";',
    'adminpassFile = "${{pkgs.writeText "x" "{}"}}";',
    "file = builtins.toFile \"api-token\" ''\n  {}\n'';",
    "CACHIX_SIGNING_KEY={}\n",
    'environment.APP_KEY = "{}";',
    'access-tokens = [\n  "git.example.org={}"\n];',
]
HARMLESS = [
    f'"rev": "{REVISION}", "narHash": "sha256-{b64(32)}"',
    f"github:example/secret/{REVISION}",
    f"SECRET_REV={REVISION}",
    f'secret = "sha512-{b64(64)}";',
    f"got: sha512:{b64(64)}",
    f"Sig: cache.example.org-1:{b64(64)}",
    f'"signatures":["a-1:{b64(64)}","b-1:{b64(64)}"]',
    f"trusted-public-keys = cache.example.org-1:{b64(32)}",
    f"ssh-ed25519 {b64(32, bytes.fromhex('0000000b7373682d6564323535313900000020'))} me@host",
    "\n".join([armour("BEGIN", "CERTIFICATE"), *BODY, armour("END", "CERTIFICATE")]),
    'hashedPassword = "$6$salt$the_output_of_mkpasswd_goes_in_this_place";',
    f"docker://nginx:1.25@sha256:{rng.randbytes(32).hex()}",
    f"docker://registry.example.org:5000/a/b@sha256:{rng.randbytes(32).hex()}",
    f"https://example.org:8443/{VALUE}/x@2",
    'secret = "vps01/wg0-psk.age"; tokenFile = "k3s/x86/jwt-hs256"; keyFile = "wg0-x1c9-psk.key";',
    'secret = "Hosts/VPS01/wg0PSK"; keyFile = "/.secrets/k3s-xq-wg0";',
    "LoadCredential=jwt_hs256:/run/agenix/k3s-jwt",
    f"CACHIX_PUBLIC_KEY={b64(32)} DEBSIGN_KEY={REVISION.upper()}",
    'passwordFile = pkgs.writeText "pw" "${cfg.password}";',
    'secretFile = pkgs.writeText "env" "DEBUG=true";',
    "npm_config_cache_directory_of_this_build hf_hub_download sk-learn-is-a-library",
    f"password: ENC[AES256_GCM,data:{b64(64)},iv:{b64(32)},type:str]",
    f'password = "{STORE_PATH}";',
    f'passwordFile = "/run/secrets/{VALUE}";',
    f'signingKey = "{REVISION.upper()}";',
    "password = config.sops.secrets.k3s.path;",
    'token = "${config.sops.placeholder.s3x9}";',
    "TOKEN=$(<$CREDENTIALS_DIRECTORY/k8s-x509)",
    'token = "<your-github-token>"; password = "CHANGE_ME_BEFORE_DEPLOYING";',
    'password = "myVeryLongPassword123";',
    "github.com=ghp_" + "x" * 36,
    "postgres://app:${password}@db https://user:password@example.org ssh://git@host:22/a@b",
    f"It starts with {armour('BEGIN')} and ends with {armour('END')}, right?",
    f'"{armour("BEGIN")}\\n${{key}}\\n{armour("END")}"',
    f"{armour('BEGIN')}\n...\n{armour('END')}",
]
LAYOUTS = {
    "plain": "\n".join,
    "crlf": "\r\n".join,
    "one line": " ".join,
    "escaped": "\\n".join,
    "escaped twice": "\\\\r\\\\n".join,
    "indented": "\n      ".join,
    "quoted": "\n> ".join,
    "commented": "\n  # ".join,
    "concatenated": '\\n" +\n  "'.join,
    "trace": "\n           12|     ".join,
    "build log": "\nsite-1.0> ".join,
    "journal": "\nMar 01 10:00:00 host app[81]: ".join,
}
layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("place", ["{}", 'token = "{}";', r"a\n{}\nb", "é {}.", "https://x:{}@h/"])
def test_a_token_is_replaced_by_its_kind(kind, token, place):
    assert redact(place.format(token)) == place.format(f"[redacted:{kind}]")


@pytest.mark.parametrize("place", LABELLED)
@pytest.mark.parametrize("value", [VALUE, REVISION, b64(32)], ids=["alphanumeric", "hex", "base64"])
def test_a_random_value_after_a_label_is_replaced(place, value):
    assert redact(place.format(value)) == place.format("[redacted:secret]")


def test_a_token_given_as_the_user_of_a_url_is_replaced():
    assert redact(f"git+https://{VALUE}@host/a") == "git+https://[redacted:secret]@host/a"


def test_a_generated_password_goes_with_its_punctuation():
    password = f"{chars(5)}&;({chars(5)}#,{chars(5)})"
    assert redact(f'password = "{password}";') == 'password = "[redacted:secret]";'


@pytest.mark.parametrize(
    "place",
    [
        "postgres://app:{}@db/app",
        "machine a.org login me password {}",
    ],
)
def test_even_a_weak_password_goes_from_where_only_passwords_stand(place):
    assert redact(place.format("hunter2")) == place.format("[redacted:password]")


@pytest.mark.parametrize("pair", [(AWS_ID, b64(30)), (GARAGE_ID, rng.randbytes(32).hex())])
def test_an_s3_secret_next_to_its_key_id_needs_no_label(pair):
    assert redact(",".join(pair)) == "[redacted:s3-key-id],[redacted:s3-secret]"


def test_whatever_is_written_to_a_password_file_goes():
    place = 'passwordFile = pkgs.writeText "pw" "{}";'
    assert redact(place.format("open sesame")) == place.format("[redacted:secret]")


def test_a_nix_signing_key_goes_and_its_public_key_stays():
    secret = nix("key", "generate-secret", "--key-name", "cache.example.org-1")
    public = nix("key", "convert-secret-to-public", stdin=secret).strip()
    expected = f"{public} cache.example.org-1:[redacted:nix-signing-key]"
    assert redact(f"{public} {secret.strip()}") == expected


@pytest.mark.parametrize("text", HARMLESS, ids=range(len(HARMLESS)))
def test_lookalikes_pass_unchanged(text):
    assert redact(text) == text


@layouts
@pytest.mark.parametrize("lines", [KEY, KEY[:3], KEY[2:]], ids=["whole", "no end", "no start"])
def test_a_key_goes_and_the_prose_around_it_stays(layout, lines):
    text = "Here it is\n{}\nThanks\nWhy does NixOS refuse it?"
    assert redact(text.format(layout(lines))) == text.format(KEY_MARKER)


@pytest.mark.parametrize("after", ["... so what now?", f"\n{REVISION} is bad", f"\n{STORE_PATH}"])
def test_a_key_cut_in_the_middle_of_a_line_takes_nothing_else(after):
    assert redact("\n".join([*KEY[:2], KEY[2][:20]]) + after) == KEY_MARKER + after


def test_an_encrypted_key_goes_with_its_headers():
    headers = ["Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{REVISION[:32]}", ""]
    assert redact("\n".join([KEY[0], *headers, *KEY[1:]])) == KEY_MARKER


@layouts
@pytest.mark.parametrize("redact_lines", [redact_file, Redactor().mark_file])
def test_a_file_keeps_its_lines_and_loses_the_key(layout, redact_lines):
    original = layout(KEY).encode()
    redacted = redact_lines(original)
    assert redact_lines(redacted) == redacted
    assert len(redacted.splitlines()) == len(original.splitlines())
    assert not any(line.encode() in redacted for line in BODY)


def test_a_redacted_nix_file_evaluates_with_the_same_line_numbers(tmp_path):
    indented, joined = LAYOUTS["indented"](KEY), LAYOUTS["concatenated"](KEY)
    source = f"""{{
      a = ''\n      {indented}\n      '';
      # {LAYOUTS["commented"](KEY)} and a remark
      b = "{joined}";
      password = "{VALUE}";
      line = __curPos.line;
    }}"""
    (file := tmp_path / "redacted.nix").write_bytes(redact_file(source.encode()))
    value = json.loads(nix("eval", "--store", "dummy://", "--json", "-f", file))
    assert value["a"] == value["b"] + "\n"
    assert value["a"].startswith(KEY[0])
    assert list(map(len, value["a"].splitlines())) == list(map(len, KEY))
    assert value["line"] == source.count("\n")


def test_a_redacted_json_file_stays_json():
    original = json.dumps({"key": "\n".join(KEY), "token": VALUE}).encode()
    value = json.loads(redact_file(original))
    assert all(
        holds_stand_in(x.encode()) for x in [value["token"], *value["key"].split("\n")[1:-1]]
    )


def test_json_values_are_redacted_at_any_depth_with_their_keys_as_labels():
    value = {AWS_ID: [1, None, {"token": VALUE, "rev": REVISION}, [AWS_ID]]}
    inner = {"token": "[redacted:secret]", "rev": REVISION}
    expected = {"[redacted:s3-key-id]": [1, None, inner, ["[redacted:s3-key-id]"]]}
    assert Redactor().redact_json(value) == expected


@pytest.mark.parametrize("secret", [VALUE, "correct horse, battery!", 'pä"ss/wört', "secret"])
@pytest.mark.parametrize("spell", [str, lambda s: json.dumps(s)[1:-1], lambda s: quote(s, safe="")])
def test_a_known_secret_is_found_inside_a_longer_word(secret, spell):
    assert Redactor([secret]).redact(f"ab{spell(secret)}cd") == f"ab{KNOWN}cd"


@pytest.mark.parametrize("line", ["\ufeff{}\r\n", "KEY={}", 'export KEY="{}"', "key: {}"])
def test_a_line_of_a_secret_file_protects_its_value(line):
    assert Redactor([line.format("open sesame")]).redact("say open sesame") == f"say {KNOWN}"


def test_short_lines_of_a_secret_file_are_ignored():
    text = "{ enable = true; user = root; }"
    assert Redactor(["", "}", "root", "DEBUG=true"]).redact(text) == text


def test_overlapping_known_secrets_leave_no_part_behind():
    assert Redactor([VALUE[:20], VALUE[10:]]).redact(VALUE) == KNOWN


def test_a_known_secret_is_not_kept():
    redactor = Redactor([VALUE])
    kept = repr(vars(redactor)) + repr(redactor._scanner.pattern)
    assert not any(VALUE[i : i + 4] in kept for i in range(len(VALUE) - 3))


def test_a_secret_exposed_by_removing_its_neighbour_goes_too():
    filler = "filler\n" * 1000
    text = f"{filler}{VALUE}{AWS_ID}\n" * 2
    assert Redactor([VALUE]).redact(text) == f"{filler}{KNOWN}[redacted:s3-key-id]\n" * 2


def test_text_that_exposes_one_more_secret_at_every_pass_is_withheld():
    chain = "access-tokens =" + "".join(f" a.org={chars(600)}" for _ in range(12))
    assert redact(chain) == "[redacted:text]"


FRAGMENTS = [*KEY, *HARMLESS, *(token for _, token in TOKENS), VALUE, KEY_MARKER, "\ud800", "\\n"]
FRAGMENTS += ["filler\n" * 200, "token", "secret", "access-tokens", "a.org", "://", *"=:@\"' \n\r"]
mixtures = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join)
with_known = Redactor([VALUE, "secret", "redacted"])


@given(mixtures)
def test_redacting_twice_changes_nothing(text):
    once = with_known.redact(text)
    assert with_known.redact(once) == once


@given(mixtures, mixtures)
def test_a_known_secret_never_survives(before, after):
    assert VALUE not in with_known.redact(before + VALUE + after)


@given(st.binary(), mixtures)
def test_any_file_keeps_its_line_ends(noise, text):
    original = noise + text.encode(errors="surrogatepass")
    redacted = with_known.redact_file(original)
    assert [redacted.count(end) for end in b"\r\n"] == [original.count(end) for end in b"\r\n"]


def stand_in_for(secret, place='token = "{}";', redactor=with_known):
    before, after = place.split("{}")
    return redactor.redact_code(place.format(secret)).removeprefix(before).removesuffix(after)


@pytest.mark.parametrize(
    "shape",
    [
        "[0-9a-f]{64}",
        "[0-9A-F]{32}",
        "[a-z]{24}",
        "[A-Z0-9]{20}",
        "[A-Za-z0-9+/]{43}=",
        "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "ghp_[A-Za-z0-9]{36}",
        r"\$6\$[A-Za-z0-9]{16}\$[A-Za-z0-9]{86}",
    ],
)
def test_a_stand_in_has_the_shape_of_its_secret_and_nothing_else(shape):
    def draw(found):
        alphabet = re.findall(found[1], string.printable)
        return "".join(rng.choices(alphabet, k=int(found[2])))

    spelt_out = shape.replace("(-[0-9a-f]{4}){3}", "-[0-9a-f]{4}" * 3).replace("\\", "")
    secrets = {re.sub(r"(\[.*?\])\{(\d+)\}", draw, spelt_out) for _ in range(100)}
    redactor = Redactor(secrets)
    stand_ins = {secret: stand_in_for(secret, redactor=redactor) for secret in secrets}
    assert len(set(stand_ins.values())) == len(secrets)
    for secret, stand_in in stand_ins.items():
        assert re.fullmatch(shape, stand_in)
        assert not any(secret[i : i + 8] in stand_in for i in range(len(secret) - 7))
        assert holds_stand_in(stand_in.encode())
        assert marked(stand_in).endswith("[redacted:secret]")


@pytest.mark.parametrize("secret", [VALUE, *(token for _, token in TOKENS)], ids=len)
def test_a_secret_has_one_stand_in_wherever_it_stands(secret):
    places = ['token = "{}";', "PASSWORD={}\n", "Authorization: Bearer {}"]
    (stand_in,) = {stand_in_for(secret, place) for place in places}
    assert len(stand_in) == len(secret)
    assert stand_in != secret


def test_a_secret_that_comes_again_without_its_label_stays_equal():
    first, second = re.findall(
        '"(.*?)"', redact_file(f'a = "{REVISION}"; psk = "{REVISION}";'.encode()).decode()
    )
    assert first == second != REVISION


def test_a_weak_password_cannot_be_guessed_from_its_stand_in():
    place = "postgres://app:{}@db"
    stand_ins = {stand_in_for("hunter22", place, Redactor()) for _ in range(5)}
    assert len(stand_ins) == 5
    assert all(len(each) == 8 and holds_stand_in(each.encode()) for each in stand_ins)


def test_what_people_write_over_a_secret_is_no_stand_in():
    assert not holds_stand_in(f'psk = "REDACTED"; redactedValue = "{STORE_PATH}";'.encode())


@given(mixtures)
def test_no_process_changes_a_redacted_file_again(text):
    once = with_known.redact_code(text)
    assert VALUE not in once
    assert redact(once) == Redactor([VALUE, "secret", "redacted"]).redact_code(once) == once
