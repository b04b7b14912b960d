"""What secrets look like: the redactor's rules, and the checks that spare their lookalikes.

The patterns keep to the syntax that RE2 and JavaScript share, because the benchmark runs both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import re2

from genie_agent.core.token_formats import TOKEN_FORMATS

Span = tuple[int, int]

# No trigger is longer than this and no check looks further around, which keeps the work linear.
REACH = 512

BYTEWISE = re2.Options()
BYTEWISE.encoding = re2.Options.Encoding.LATIN1
# A ceiling, filled on demand. Varied Nix code overflows the default, and RE2 then starts over.
BYTEWISE.max_mem = 32 << 20


def compile_bytewise(pattern: str) -> Any:
    """Compile for arbitrary bytes, which need not be UTF-8."""
    return re2.compile(pattern.encode(), BYTEWISE)


def _any_case(words: str) -> str:
    return "".join(f"[{c.upper()}{c}]" if c.isalpha() else c for c in words)


# Each letter, then the letters that commonly follow it in English words and in identifiers.
_FOLLOWERS = b"""
    a:bcdgiklmnprstuvy b:aeilorsu c:acehiklortu d:adeiorsu e:acdefglmnprstvwxy f:aefilotu
    g:aehilnrsu h:aeiot i:abcdefglmnoprstvxz k:aeis l:adeilostuy m:abeilmopsu n:acdefgiknostuv
    o:abcdfgklmnoprstuvwx p:aeiloprstu q:u r:acdegiklmnorstuvy s:acehikopstuwy t:acehiloprstuy
    u:abcdegilmnprst v:aei w:aehio x:ept y:nps z:e
"""
_DIGITS = b"0123456789"
_ALPHANUMERIC = bytes(c for c in range(128) if chr(c).isalnum())
_DIGIT_PAIRS = {(a, b) for a in _DIGITS for b in _DIGITS}
_WORD_PAIRS = {
    (first, second)
    for entry in _FOLLOWERS.split()
    for row, firsts in ((entry, entry[:1] + entry[:1].upper()), (entry.upper(), entry[:1].upper()))
    for first in firsts
    for second in row[2:]
}
_ODD_PAIRS = {(a, b) for a in _ALPHANUMERIC for b in _ALPHANUMERIC} - _WORD_PAIRS - _DIGIT_PAIRS


def _looks_random(value: bytes) -> bool:
    """Tell generated values from words. Shannon entropy cannot: at this length it is the same."""
    pairs = list(pairwise(value[:64]))
    odd = sum(map(_ODD_PAIRS.__contains__, pairs))
    return odd >= 4 and 3 * odd > 2 * sum(map(_WORD_PAIRS.__contains__, pairs))


_PLACEHOLDER = r"[Xx]{6}|\*{4}|0{16}|[_-](?:your|YOUR)[_-]|[_-](?:here|HERE)$"
_REFERENCE = r"\$[{(]|\{\{|%[({]|^[$%@][A-Za-z_]+[%@]?$|^<.*>$|\[redacted:"
_WORDS = "[a-z0-9]{1,14}(?:[/_.-][a-z0-9]{1,14})*"
_SHORT_WORDS = "[A-Za-z0-9]{1,8}(?:[_.-][A-Za-z0-9]{1,8})*"
_PATH = (
    r"^(?:\.\.?/|~/|/[a-z]{3,8}/|\$\w+/|%[a-zA-Z]/|[\w.+-]+:/[a-z]{3,8}/|[a-z+]+:/)"
    rf"|^[/.]?{_WORDS}/{_WORDS}$|^(?:{_SHORT_WORDS})?(?:/\.?{_SHORT_WORDS}){{2,}}$"
    r"|\.(?:age|asc|conf|cred|crt|enc|env|gpg|ini|json|key|nix|pem|pub|sops|toml|txt|ya?ml)$"
)
_PUBLIC = (
    r"^(?:sha\d+|md5|blake3)[-:]|^\$[\w-]{1,13}\$|^ENC\[|^age1|^AAAA[BC]3Nza"
    r"|^[\w.-]+:[A-Za-z0-9+/]{43}=$"
)
_ATTRIBUTE_PATH = r"^(?:[A-Za-z_][\w-]{0,15}\.)+[A-Za-z_][\w-]{0,15}$"
_is_placeholder = compile_bytewise(_PLACEHOLDER).search
_is_harmless = compile_bytewise(
    "|".join((_PLACEHOLDER, _REFERENCE, _PATH, _PUBLIC, _ATTRIBUTE_PATH))
).search
_is_example = compile_bytewise(
    rf"{_PLACEHOLDER}|{_REFERENCE}|^[^A-Za-z0-9]*$"
    r"|(?i)^[a-z_-]*(?:pass|password|pwd|secret|token|key|x-oauth-basic|xxx)$"
).search
_names_something_else = compile_bytewise(
    r"_(?:FILE|PATH|DIR|ID|NAME|URL|HASH|SHA\d*|REV|VERSION)\W+$"
).search
_precedes_signature_or_hash = compile_bytewise(
    r'(?:\bsha512|,data|\bSig: \S+|"signatures":\s*\[(?:\s*"[^"]*",)*\s*"[^"]*):$'
).search
_precedes_forge_token = compile_bytewise(
    r"(?:access-tokens(?:[^\n]*|\s*=\s*(?:\[|'')[^;\]]*)|\b(?:git(?:hub|lab)\.com|codeberg\.org)=)$"
).search
_names_public_key = compile_bytewise(
    r"(?:PUB|PUBLIC|PUBLISHABLE|GPG|PGP|HOST|SITE|CACHE)_KEY\W+$"
).search
_is_fingerprint = compile_bytewise("(?:0x)?(?:[0-9A-F]{16}|[0-9A-F]{40})!?").fullmatch
_is_assignment = compile_bytewise(r"(?:export )?[\w.-]+(?: ?=[^=]|: )").match
_ends_string = compile_bytewise(r"""(?:\\n)?"|\s*''""").match
_find_jwt = compile_bytewise(r"eyJ[\w-]{12,}\.eyJ[\w-]{4,}(?:\.[\w-]{10,})+").search
_begins_with_port = compile_bytewise(r"\d+/").match


def _before(data: bytes, position: int) -> bytes:
    return data[max(0, position - REACH) : position]


def _unless_placeholder(data: bytes, start: int, end: int) -> Span | None:
    return None if _is_placeholder(data[start:end]) else (start, end)


def _unless_example(data: bytes, start: int, end: int) -> Span | None:
    return None if _is_example(data[start:end]) else (start, end)


def _url_token(data: bytes, start: int, end: int) -> Span | None:
    return _if_random(data, start, end - len("@"))


def _url_password(data: bytes, start: int, end: int) -> Span | None:
    if data.startswith((b"sha256:", b"sha512:"), end):  # An image's tag, and then its digest.
        return None
    return _unless_example(data, start, end - len("@"))


def _url_password_with_slash(data: bytes, start: int, end: int) -> Span | None:
    is_path = _begins_with_port(data[start:end]) or not _url_password(data, start, end)
    return None if is_path else _url_token(data, start, end)


def _if_whole_content(data: bytes, start: int, end: int) -> Span | None:
    """Of a password file. One that holds settings is left to the rules for those."""
    value = data[start:end]
    if not _ends_string(data[end : end + REACH]) or _is_assignment(value) or _is_harmless(value):
        return None
    return _unless_example(data, start, end)


def _if_secret_variable(data: bytes, start: int, end: int) -> Span | None:
    public = _names_public_key(data[max(0, start - 24) : start]) or _is_fingerprint(data[start:end])
    return None if public else _if_random_unquoted(data, start, end)


def _if_jwt(data: bytes, start: int, end: int) -> Span | None:
    found = _find_jwt(data, start, end)
    return _unless_placeholder(data, *found.span()) if found else None


def _if_real_hash(data: bytes, start: int, end: int) -> Span | None:
    digest = data[start:end].rpartition(b"$")[2]
    return _unless_placeholder(data, start, end) if _looks_random(digest) else None


def _unless_signature_or_hash(data: bytes, start: int, end: int) -> Span | None:
    return None if _precedes_signature_or_hash(_before(data, start)) else (start, end)


def _if_random(data: bytes, start: int, end: int) -> Span | None:
    value = data[start:end]
    if not _looks_random(value) or _is_harmless(value):
        return None
    return None if _names_something_else(data[max(0, start - 24) : start]) else (start, end)


def _if_random_unquoted(data: bytes, start: int, end: int) -> Span | None:
    return _if_random(data, start, start + len(data[start:end].rstrip(b".,:;)]}")))


def _if_forge_token(data: bytes, start: int, end: int) -> Span | None:
    return _if_random(data, start, end) if _precedes_forge_token(_before(data, start)) else None


_BASE64 = "[A-Za-z0-9+/]"
_BEGIN = "-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
_END = _BEGIN.replace("BEGIN", "END")
# The fixed first bytes of Ed25519 and X25519 in PKCS#8, OpenSSH, RSA (PKCS#1, #8) and P-256 keys.
_KEY_OPENING = (
    "M[CF].CAQ[AE]wBQYDK2V[uw]BCIEI|b3BlbnNzaC1rZXktdjE|MII...IBAAK[BC]"
    "|MII...IBADANBgkqhkiG9w0BAQEFAAS|MHcCAQEEI|MIGHAgEAMBMGByqGSM49"
).replace(".", _BASE64)
# What stands between a key's lines once it is quoted, escaped, commented out or shown in a trace.
_MARGIN = r"""(?:[\s>#"',|^-]|\+\s|\\+[nrt]|\d+ ?\|)"""
_LOG_PREFIX = r"\n(?:[^\n]{0,80}\[\d+\]:| *[\w.-]+>) "
_ARMOUR_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*"
_GAP = rf"(?:{_LOG_PREFIX}|{_MARGIN}|\\|{_ARMOUR_HEADER})*"
_FULL_LINES = rf"(?:{_MARGIN}*{_BASE64}{{60,}}=*)*"
# Group 1 is a line's worth of the key itself.
KEY_PARTS = compile_bytewise(
    rf"{_BEGIN}|{_END}|{_LOG_PREFIX}|{_ARMOUR_HEADER}|\\+[nrt]|\d+ ?\||\+\s|({_BASE64}+=*)"
)
_next_piece = compile_bytewise(rf"{_GAP}(?:({_END})|(=?{_BASE64}+=*))").match
_previous_piece = compile_bytewise(rf"(?:\\[nrt])?(=?{_BASE64}+=*){_GAP}$").search
_closes_key = compile_bytewise(rf"(?:{_GAP}=?{_BASE64}+=*){{0,2}}?{_GAP}{_END}").match


def _is_key_material(piece: bytes) -> bool:
    if len(piece) >= 60 or (piece.endswith(b"=") and len(piece) % 4 == 0):
        return True
    # A revision or a path in the prose after a key that was cut short is not part of it.
    return piece != piece.lower() and _looks_random(piece) and not _is_harmless(piece)


def _key_from_its_start(data: bytes, start: int, end: int) -> Span | None:
    has_body = not data.endswith(b"-----", start, end)
    while piece := _next_piece(data[end : end + REACH]):
        if piece[1] or not _is_key_material(piece[2]):
            break
        end += piece.end()
        has_body = True
    if not has_body:
        return None
    closing = _closes_key(data[end : end + REACH])
    return start, (end + closing.end() if closing else end)


def _key_from_its_end(data: bytes, start: int, end: int) -> Span | None:
    position = first = start
    pieces = 0
    # Stopping at the previous armour line keeps a run of END lines from rereading each other.
    while piece := _previous_piece(window := _before(data, position).rpartition(b"-----")[2]):
        position -= len(window) - piece.start(1)
        pieces += 1
        if _is_key_material(piece[1]):
            first = position
        elif pieces > 1:  # The last line of a key may be too short to judge.
            break
    return (first, end) if first < start else None


@dataclass(frozen=True)
class Rule:
    """`lead` and `head` are bounded and trigger the rule; `head` and `rest` are the secret.

    `confirm` gets the data and the secret's span, and returns the span to redact, if any.
    """

    kind: str
    head: str
    rest: str = ""
    lead: str = ""
    confirm: Callable[[bytes, int, int], Span | None] = _unless_placeholder

    @property
    def trigger(self) -> str:
        return f"{self.lead}(?:{self.head})"

    @property
    def pattern(self) -> str:
        return f"{self.lead}((?:{self.head}){self.rest})"


_KEY_ID = "(?:(?:AKIA|ASIA)[A-Z0-9]{16}|GK[0-9a-f]{24})"
_WORD_START = r"(?:\b|\\[nrt]|_|%3D)"
_LABEL = (
    "(?:"
    + _any_case(
        "token|secret|pass(?:word|wd|phrase)?|_pwd?|psk|bearer|credentials?"
        "|(?:api|access|private|auth|master|encryption|preshared|license)[ _-]?key"
    )
    + ")(?:"
    + _any_case("[ _-]?(?:access[ _-]?)?key(?:_base)?|_?value|_?string|_?raw")
    + "|_[A-Z0-9]{1,12}|[0-9])?"
)
_QUOTE = r"""\\{0,3}["'`]"""
_IS = rf"(?:{_QUOTE}\]?)?[ \t]{{0,24}}(?:=>|:=|[=:?]|is:?)"
_OPENS_STRING = rf"(?:\s{{0,40}}|[ ](?:lib\.)?mk(?:Force|Default) )(?:''\s{{0,40}}|{_QUOTE})"
_UNQUOTED = r"[!#-&(-\[\]-_a-~]"  # Printable ASCII without quotes and the backslash.
_UNQUOTED_PARAMETER = r"[!#-%(-\[\]-_a-~]"  # And without the `&` that starts the next one.
_PLAIN = r"[\w+/=.~!@#$%^*:-]"  # And without what ends a value in a URL, a call or a sentence.
_NETRC = r"machine [\w.-]{1,80}\s{1,16}login [\w.@-]{1,80}\s{1,16}password "
_HOST_IS = r"\.[a-z]{2,8}(?:/[\w/-]{1,60})?="
_USERINFO = r"[\w+=.~!#$%^&*(){}<>:@-]"
_FILE = _any_case("s?_?(?:file|path)")
_FILE_LABEL = rf'(?:{_LABEL}(?:{_FILE}|"\.text)?|[Kk]ey{_FILE}|KEY{_FILE})'
_PASSWORD_FILE = _any_case("(?:pass(?:word|wd|phrase)?|secret|token|psk|key|credential)") + _FILE
_WRITER = r"(?:writeText|toFile|writeTextFile \{\s{1,16}name =)\s{1,40}"
_CALLS_WRITER = (
    rf"""\s{{0,40}}(?:"\$\{{ ?|(?:builtins\.)?toString )?\(?(?:pkgs\.|builtins\.)?{_WRITER}"""
)
_CONTENT = r"""(?:;\s{1,16}text =)?\s{1,40}(?:"|''\s{0,40})"""
_HASH_SCHEME = r"\\?\$(?:[1567]|g?y|2[abxy]|apr1|argon2(?:id|i|d)|scrypt|pbkdf2(?:-sha\d+)?)\\?\$"
_HASH_COSTS = r"(?:(?:j..|\d{1,7}|[a-z]+=\d[a-z\d=,]*)\\?\$)*"
_PREFIXES = [
    *(each.prefix for each in TOKEN_FORMATS),
    _HASH_SCHEME + _HASH_COSTS,
    r"AGE-SECRET-KEY-(?:PQ-)?1|gh[pousr]_|github_pat_|sy[trl]_|m[ac][tr]_|mpt_|sk-ant-[a-z]+\d\d-",
    "AKIA|ASIA|eyJ",
]


@cache
def _prefixes() -> Any:
    return compile_bytewise(f"({'|'.join(_PREFIXES)}).{{12}}")


def public_prefix(secret: bytes) -> bytes:
    """The start that every secret of its format has, and that code may check for."""
    found = _prefixes().match(secret[:REACH])
    return bytes(found[1]) if found else b""


def _generated(lead: str, characters: str) -> Rule:
    return Rule("secret", f"{characters}{{12}}", f"{characters}*", lead, _if_random_unquoted)


# Where several rules of one kind start at the same byte, the first to confirm wins.
RULES = (
    Rule("private-key", _BEGIN, _FULL_LINES, confirm=_key_from_its_start),
    Rule("private-key", _KEY_OPENING, f"{_BASE64}*=*", confirm=_key_from_its_start),
    Rule("private-key", _END, confirm=_key_from_its_end),
    Rule("age-key", "AGE-SECRET-KEY-(?:PQ-)?1[0-9A-Z]{12}", "[0-9A-Z]*"),
    Rule("nix-signing-key", f"{_BASE64}{{86}}==", lead=":", confirm=_unless_signature_or_hash),
    Rule("github-token", "gh[pousr]_[A-Za-z0-9]{20}", "[A-Za-z0-9]*"),
    Rule("github-token", r"ghs_\d{1,16}_eyJ", r"[\w.-]*[\w-]"),
    Rule("github-token", r"github_pat_[0-9]\w{20}|github_pat_[A-Za-z0-9]{22}", r"\w*"),
    Rule("github-token", r"\bv1\.[0-9a-f]{40}\b"),
    Rule("matrix-token", r"sy[tr]_[A-Za-z0-9+/]{1,340}_[A-Za-z0-9]{20}", r"\w*"),
    Rule("matrix-token", r"(?:ma[tr]|mc[tr]|mpt|syl)_[A-Za-z0-9]{20,30}_[A-Za-z0-9]{6}"),
    Rule("matrix-token", r"MDA\w{3}xvY2F0aW9u", r"[\w-]*"),
    Rule("claude-oauth-token", r"sk-ant-o[ar]t\d\d-[\w-]{12}", r"[\w-]*"),
    Rule("anthropic-key", r"sk-ant-(?:api|admin|sid)\d\d-[\w-]{12}", r"[\w-]*"),
    *(Rule(each.kind, each.head, each.rest, _WORD_START) for each in TOKEN_FORMATS),
    Rule("jwt", r"eyJ[\w-]{12}", r"[\w.-]*", _WORD_START, _if_jwt),
    Rule("password-hash", _HASH_SCHEME, r"(?:[\w./+=,$-]|\\\$){20,}[\w/+=]", confirm=_if_real_hash),
    Rule("s3-key-id", _KEY_ID, lead=_WORD_START),
    Rule("s3-secret", f"{_BASE64}{{40}}", f"{_BASE64}*", rf"{_KEY_ID}[\s,:\"']{{1,8}}", _if_random),
    Rule(
        "secret",
        f"{_UNQUOTED}{{12}}",
        f"{_UNQUOTED}*",
        _FILE_LABEL + _IS + _OPENS_STRING,
        _if_random,
    ),
    Rule(
        "secret",
        f"{_UNQUOTED}{{12}}",
        f"{_UNQUOTED}*",
        rf'{_WRITER}"[\w.-]{{0,40}}(?:{_LABEL}|key|pw)[\w.-]{{0,12}}"{_CONTENT}',
        _if_random,
    ),
    Rule(
        "secret",
        f"{_PLAIN}{{16}}",
        f"{_PLAIN}*",
        rf"(?:[A-Z0-9]_(?:KEY|SALT|AUTH)|psk_[a-z0-9_]{{1,16}}){_IS} ?(?:{_QUOTE})?(?:base64:)?",
        _if_secret_variable,
    ),
    # Longer than the fingerprint that this name more often stands for.
    Rule(
        "secret",
        f"{_BASE64}{{43}}",
        f"{_BASE64}*=*",
        f"[Ss]igningKey{_IS}{_OPENS_STRING}",
        _if_random,
    ),
    _generated(rf"{_LABEL}(?:=|: )", _UNQUOTED_PARAMETER),
    _generated(rf"{_LABEL}(?:{_IS}[ \t]{{0,24}}|[ \t]{{1,24}}(?:{_QUOTE})?)", _PLAIN),
    _generated(rf"{_any_case('authorization')}{_IS} ?(?:{_QUOTE})?Basic ", _PLAIN),
    _generated(r" (?:-u|--user) [\"']?[\w.@-]{1,40}:", _UNQUOTED),
    Rule("secret", f"{_PLAIN}{{16}}", f"{_PLAIN}*", _HOST_IS, _if_forge_token),
    Rule("secret", r"[\w-]{20,200}@", lead="://", confirm=_url_token),
    Rule("password", f"{_USERINFO}{{1,200}}@", lead=r"://[\w.%+@-]{0,64}:", confirm=_url_password),
    Rule(
        "password",
        r"[\w+=/-]{12,200}@",
        lead=r"://[\w.%+@-]{0,64}:",
        confirm=_url_password_with_slash,
    ),
    Rule("password", _UNQUOTED, f"{_UNQUOTED}*", _NETRC, _unless_example),
    Rule(
        "secret",
        _UNQUOTED,
        f"(?: ?{_UNQUOTED})*",
        rf'{_PASSWORD_FILE}{_IS}{_CALLS_WRITER}"[\w.-]{{1,40}}"{_CONTENT}',
        _if_whole_content,
    ),
)
