"""Tokens that announce their service by a prefix.

Most prefixes and lengths are those that gitleaks (github.com/gitleaks/gitleaks) documents. Lengths
are lower bounds here, since services lengthen their tokens.
"""

from typing import NamedTuple

_ALNUM, _HEX, _URL_SAFE, _BASE64 = "[A-Za-z0-9]", "[0-9a-fA-F]", r"[\w-]", "[A-Za-z0-9+/=]"
_TRIGGER_LENGTH = 8


class TokenFormat(NamedTuple):
    service: str
    prefix: str
    alphabet: str
    length: int
    # Further parts, where the token has several.
    tail: str = ""

    @property
    def kind(self) -> str:
        return f"{self.service}-token"

    @property
    def head(self) -> str:
        return f"(?:{self.prefix}){self.alphabet}{{{_TRIGGER_LENGTH}}}"

    @property
    def rest(self) -> str:
        return f"{self.alphabet}{{{self.length - _TRIGGER_LENGTH},}}{self.tail}"


_DOTTED = r"(?:\.[\w-]{6,})*"

TOKEN_FORMATS = (
    TokenFormat("1password", "ops_eyJ", _BASE64, 100),
    TokenFormat("alibaba", "LTAI", _ALNUM, 20),
    TokenFormat("artifactory", "AKCp", _ALNUM, 69),
    TokenFormat("atlassian", "ATATT3", r"[\w=-]", 100),
    TokenFormat("bedrock", "ABSK", _BASE64, 109),
    TokenFormat("brevo", "xkeysib-", _URL_SAFE, 64),
    TokenFormat("clojars", "CLOJARS_", _ALNUM, 60),
    TokenFormat("cloudflare", r"v1\.0-", "[0-9a-f-]", 170),
    TokenFormat("databricks", "dapi", _HEX, 32),
    TokenFormat("digitalocean", "do[opr]_v1_", _HEX, 64),
    TokenFormat("discord", r"discord(?:app)?\.com/api/webhooks/\d{16,20}/", _URL_SAFE, 60),
    TokenFormat("docker", "dckr_[po]at_", _URL_SAFE, 27),
    TokenFormat("doppler", r"dp\.(?:pt|ct|sa|st(?:\.[a-z_]{2,12})?)\.", _ALNUM, 40),
    TokenFormat("dynatrace", r"dt0c01\.", _ALNUM, 24, _DOTTED),
    TokenFormat("fly", "fo1_|fm1[ar]_|fm2_", r"[\w+/=-]", 43),
    TokenFormat(
        "gitlab", "gl(?:pat|dt|rt|ptt|ft|cbt|imt|oas|soat|agent|ffct)-", _URL_SAFE, 20, _DOTTED
    ),
    TokenFormat("gitlab", "GR1348941", _URL_SAFE, 20),
    TokenFormat("google", "AIza", _URL_SAFE, 35),
    TokenFormat("google", r"GOCSPX-|ya29\.", _URL_SAFE, 28, _DOTTED),
    TokenFormat("grafana", "glc_|eyJrIjoi", _BASE64, 32),
    TokenFormat("grafana", "glsa_", r"\w", 41),
    TokenFormat("groq", "gsk_", _ALNUM, 48),
    TokenFormat("heroku", "HRKU-", _URL_SAFE, 36),
    TokenFormat("huggingface", "hf_|api_org_", _ALNUM, 34),
    TokenFormat("linear", "lin_api_", _ALNUM, 40),
    TokenFormat("notion", "ntn_", _ALNUM, 46),
    TokenFormat("npm", "npm_", _ALNUM, 36),
    TokenFormat("openai", "sk-(?:proj|svcacct|admin)-", _URL_SAFE, 40),
    TokenFormat("openai", "sk-(?:or-v1-)?", _ALNUM, 32),
    TokenFormat("openshift", "sha256~", _URL_SAFE, 43),
    TokenFormat("perplexity", "pplx-", _ALNUM, 48),
    TokenFormat("planetscale", "pscale_(?:tkn|oauth|pw)_", r"[\w=-]", 32, _DOTTED),
    TokenFormat("postman", "PMAK-", "[0-9a-fA-F-]", 59),
    TokenFormat("pulumi", "pul-", _HEX, 40),
    TokenFormat("pypi", "pypi-AgE", _URL_SAFE, 50),
    TokenFormat("rubygems", "rubygems_", _HEX, 48),
    TokenFormat("sendgrid", r"SG\.", _URL_SAFE, 20, r"\.[\w-]{40,}"),
    TokenFormat("sentry", "sntry[su]_", r"[\w+/=]", 64),
    TokenFormat("shopify", "shp(?:at|ca|pa|ss)_", _HEX, 32),
    TokenFormat("slack", r"xoxe\.xox[bp]-|xox[abeoprs]-|xapp-", "[A-Za-z0-9-]", 24),
    TokenFormat("slack", r"hooks\.slack\.com/(?:services|workflows|triggers)/", _BASE64, 43),
    TokenFormat("sourcegraph", "sgp_", r"\w", 40),
    TokenFormat("square", "sq0(?:atp|csp)-", _URL_SAFE, 22),
    TokenFormat("stripe", "[sr]k_(?:test|live|prod)_|whsec_", _ALNUM, 16),
    TokenFormat("tailscale", "tskey-(?:api|auth|client|scim|webhook)-", "[A-Za-z0-9-]", 24),
    TokenFormat("telegram", r"(?:bot)?\d{8,10}:AA", _URL_SAFE, 32),
    TokenFormat("terraform", r"atlasv1\.", r"[\w=-]", 60),
    TokenFormat("vault", r"hv[sbr]\.", _URL_SAFE, 24),
)
