import pytest

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError
from genie_agent.config.outside import GitHub


@pytest.mark.parametrize(
    ("github", "cause"),
    [
        ({"web_url": "https://a.test"}, "api_url and web_url together"),
        ({"repositories": ["o/r"]}, "broker_token_file"),
        ({"repositories": ["https://github.com/o/r"]}, "owner/repository"),
    ],
)
def test_incomplete_settings_name_the_remedy(site, github, cause):
    site.configure(github=github)
    with pytest.raises(ConfigError, match=cause):
        load(str(site.config))


def test_repositories_are_allowed_by_name_or_owner_in_any_case():
    settings = GitHub(repositories=["O/r", "team/*"], broker_token_file="/token")
    names = ["o/R", "Team/x", "o/r2", "teams/x"]
    assert [name for name in names if settings.allows(name)] == ["o/R", "Team/x"]
