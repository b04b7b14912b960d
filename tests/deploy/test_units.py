import pytest

from genie_agent.config.load import load
from genie_agent.config.locate import ConfigError, credential_name
from genie_agent.deploy.units import render, render_exactly
from support.room import matrix_settings


@pytest.fixture
def site(site):
    site.configure(user="genie", state_dir=None, runtime_dir=None)
    return site


def rendered(site, **changes):
    site.configure(**changes)
    return render(load(str(site.config), elsewhere=True))


def test_each_credential_goes_to_one_daemon_and_listed_secrets_to_all(site):
    units = rendered(
        site,
        matrix=matrix_settings(site, token_file="/s/matrix"),
        model={"key_file": "/s/model"},
        guard={"model": {"key_file": "/s/guard"}},
        github={"read_token_file": "/s/github"},
        eval={"builders": [{"host": "b", "key_file": "/s/ssh"}]},
        experts={tier: {"token_file": f"/s/{tier}"} for tier in ("public", "trusted")},
        redactor={"secret_files": ["/s/listed"]},
    )
    given = {
        name.partition(".")[0]: {x.partition(":/s/")[2] for x in text.splitlines() if ":/s/" in x}
        for name, text in units.items()
        if "LoadCredential=" in text
    }
    assert given == {
        "genie-root": {"model", "github", "ssh", "listed"},
        "genie-guard": {"guard", "listed"},
        "genie-matrix": {"matrix", "listed"},
        "genie-dispatcher@public": {"public", "listed"},
        "genie-dispatcher@trusted": {"trusted", "listed"},
    }


def test_systemds_copy_stands_only_for_the_file_that_it_was_made_from(site, tmp_path):
    copy = tmp_path / credential_name(str(site.folder / "key"))
    copy.touch()
    assert load(str(site.config), credentials=str(tmp_path)).model.key_file == copy
    site.configure(model={"key_file": "/s/another"})
    assert str(load(str(site.config), credentials=str(tmp_path)).model.key_file) == "/s/another"


def test_a_percent_sign_in_a_path_is_no_specifier(site):
    units = rendered(site, model={"key_file": "/s/100%h key"})
    assert ":/s/100%%h key\n" in units["genie-root.service.d/credentials.conf"]


def test_root_waits_for_the_clusters_volume_and_may_write_there(site):
    cluster = {"server": "https://c", "token_file": "/s/t", "image": "i", "folder": "/mnt/a b"}
    units = rendered(site, eval={"backend": "kubernetes", "kubernetes": cluster})
    lines = units["genie-root.service"].splitlines()
    assert {'RequiresMountsFor="/mnt/a b"', 'ReadWritePaths="/mnt/a b"'} <= set(lines)


def test_an_expert_can_pass_through_roots_folder_only_to_reach_its_memory(site):
    assert "StateDirectoryMode=0700" in rendered(site)["genie-root.service"]
    expert = {"token_file": "/s/t", "memory_dir": "/var/lib/genie-agent/memory"}
    units = rendered(site, experts={"public": expert})
    assert "StateDirectoryMode=0711" in units["genie-root.service"]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"user": None}, "Add user ="),
        ({"user": "root"}, "for Genie alone"),
        ({"user": "a b"}, "for Genie alone"),
        ({"state_dir": "/srv/genie"}, "under /var/lib"),
        ({"model": {"key_file": "/s/key\\"}}, "special in units"),
    ],
)
def test_what_no_unit_can_run_is_refused(site, changes, complaint):
    with pytest.raises(ConfigError, match=complaint):
        rendered(site, **changes)


def test_units_can_be_written_before_there_is_a_configuration(site):
    del site.env["GENIE_CONFIG"]
    site.env["XDG_CONFIG_HOME"] = str(site.folder)
    assert site.run("units", site.folder / "units").returncode == 0
    unit = (site.folder / "units/genie-dispatcher@.service").read_text()
    assert '--config "/etc/genie-agent/config.toml" %i\nUser=genie-agent-%i' in unit


def test_a_switch_restarts_a_links_socket_with_its_daemon(site):
    link = {"connect": "192.0.2.2:7400", "listen": "192.0.2.1:7400", "key_file": "/s/k"}
    site.configure(experts={"public": {}}, links={"public": link | {"peer_certificate": "AAAA"}})
    units = render_exactly(load(str(site.config), elsewhere=True))
    assert "\nSockets=genie-root.socket genie-link-public.socket\n" in units["genie-root.service"]
    assert "ListenStream=192.0.2.1:7400" in units["genie-link-public.socket"]
    assert [name for name in units if "@" in name] == []


def test_check_needs_no_files_users_or_groups(site):
    site.configure(operator_group="no-such-group", notes={"a": {"folder": "/no/such/folder"}})
    assert site.run("check").returncode == 0


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"model": None, "guard": None}, "[model]"),
        ({"people": {"a": {"ids": ["@a:b"], "tools": ["shell"]}}}, "people.a.tools"),
    ],
)
def test_check_refuses_what_root_would(site, changes, key):
    site.configure(**changes)
    done = site.run("check")
    assert (done.returncode, key in done.stderr) == (2, True)


def test_up_leaves_a_system_installation_to_systemd(site):
    done = site.run("up")
    assert (done.returncode, "systemctl start" in done.stderr) == (2, True)
