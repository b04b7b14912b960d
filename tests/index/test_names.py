"""No invented names, and no false alarms."""

from hypothesis import given
from hypothesis import strategies as st

from genie_agent.core.draft_names import names_in
from genie_agent.core.text import code_block
from genie_agent.root.knowledge.index import existence

INVENTED = {
    "services.sshd.enabel = true;": "services.sshd.enable",
    "{ config, ... }: { services = { openssh = { enabel = true; }; }; }": "services.openssh.enable",
    "config = lib.mkIf a { servces.openssh.enable = true; };": "services.openssh.enable",
    "services.openssh = lib.mkMerge [ { enabl = true; } ];": "services.openssh.enable",
    'users.users."ada".isNormalUsr = true;': "users.users.ada.isNormalUser",
    "home-manager.users.a = { ... }: { home.usrname = 1; };": "home-manager.users.a.home.username",
    "f { modules = [ { networking.hostname = 1; } ]; }": "networking.hostName",
    "services.teleporter.enable = true;": "",
    "programs.tmux.enable.now = true;": "",
    "environment.systemPackages = with pkgs; [ htop ripgrepp ];": "pkgs.ripgrep",
    "home.packages = [ pkgs.dig ];": "pkgs.bind.dnsutils",
    "a = [ pkgs.python3Packages.requets ];": "pkgs.python3Packages.requests",
    "nix-shell -p htop firefx": "pkgs.firefox",
    "a = with pkgs; [ (htopp.override { }) ];": "pkgs.htop",
    "a = { package = lib.mkForce pkgs.htopp; };": "pkgs.htop",
    "a = lib.getExe pkgs.htopp;": "pkgs.htop",
    "a = python3.withPackages (ps: with ps; [ requets ]);": "pkgs.python3Packages.requests",
    "a = [ pkgs.python3Packges.requests ];": "pkgs.python3Packages.requests",
    "services.sshd.enabel = true; # mends the error: refused": "services.sshd.enable",
    "imports = [ ./hardware-configuration.nix ]; services.teleporter.enable = true;": "",
    "services.openssh.useOld = true;": "",
    "nix.flakes.enable = true;": "",
    "a = [ pkgs.gone ];": "",
}
SOUND = [
    'services.openssh.".Odd".name = 1;',
    "nix.settings.any-name = 1; nix.settings = { cores = 2; more.deep = 1; };",
    'environment.variables.EDITOR = "services.sshd.enabel = 1"; # services.sshd.enabel = 1;',
    "users.users.${name}.isNormalUser = true; users.users.<name>.isNormalUser = true;",
    "services.openssh.listenAddresses = [ { port = 22; } ];",
    "let mine = 1; services.x.y = 2; in { home.packages = with pkgs; [ mine htop ]; }",
    "{ pkgs, tool, ... }: { home.packages = with pkgs; [ tool (writeShellScriptBin a b) ]; }",
    "home.packages = [ pkgs.unstable.thing pkgs.stdenv.cc.cc.lib pkgs.bind.dev ];",
    "options.services.mine.enable = mkEnableOption a; config.services.mine.enable = true;",
    "sops.secrets.key = { }; programs.nixvim.enable = true; services.foo.enable = true;",
    "imports = [ inputs.a.nixosModules.b ]; services.teleporter.enable = true;",
    'inputs = { nixpkgs.url = "a"; home-manager.url = "b"; }; nixpkgs.url = "a";',
    "pkgs.mkShell { services.sshd.enabel = 1; packages = [ pkgs.htop ]; }",
    "a = pkgs.fetchFromGitHub { }; b = pkgs.lib.mkIf; enable = true; settings.a.b = 1;",
    "nixpkgs.overlays = [ (final: prev: { mine = 1; }) ]; a = [ pkgs.mine ];",
    "networking.machine.name = 1; nix.buildCores = 1; programs.tmux.b = 1; settings.any = 1;",
    "a = with pkgs; [ old-top python313Packages.Requests python312Packages.requests ];",
    'a = "${pkgs.runtimeShell} ${pkgs.path} ${pkgs.writeShellScript "a" "b"}";',
    "a = with pkgs.python3Packages; with pkgs; [ requests htop ];",
    "let inherit (a) one two; in { home.packages = with pkgs; [ one two ]; }",
    "a = python3.withPackages (ps: [ ps.requests ]); b = ghc.withPackages (ps: [ ps.lens ]);",
    'projectRootFile = "flake.nix"; programs.nixfmt.enable = true;',
]


def invented_in(text, index):
    is_wary = existence.may_bring_its_own(text)
    verdicts = (existence.by_index(path, index, is_wary=is_wary) for path in names_in(text).used)
    return [".".join(each.nearest[0] if each.nearest else ()) for each in verdicts if each]


def test_an_invented_name_is_found_with_the_nearest_real_one(index):
    found = {code: invented_in(code_block(code, "nix"), index) for code in INVENTED}
    assert found == {code: [nearest] for code, nearest in INVENTED.items()}


def test_sound_code_raises_no_alarm(index):
    assert [code for code in SOUND if invented_in(code_block(code, "nix"), index)] == []


def test_prose_and_added_lines_count_but_not_denials_or_removed_lines(index):
    assert invented_in("Set `services.sshd.enabel` to true.", index)
    assert invented_in("```diff\n+ services.sshd.enabel = true;\n```", index)
    assert not invented_in("There is no `services.sshd.enabel`.", index)
    assert not invented_in("```diff\n- services.sshd.enabel = true;\n```", index)
    assert invented_in("```bash\nservices.sshd.enabel = true;\n```", index)
    assert not invented_in("Mail security.nixos.org about `hardware.configuration.nix`.", index)


def test_advice_counts_beside_a_denial(index):
    for sentence in (
        "Set `services.sshd.enabel` instead of `services.sshd.on`.",
        "Instead of `services.sshd.on`, use `services.sshd.enabel`.",
        "`services.sshd.on` was renamed to `services.sshd.enabel`.",
        "There is no `services.sshd.on`, so set _services.sshd.enabel_.",
    ):
        assert invented_in(sentence, index) == ["services.sshd.enable"]


@given(
    st.lists(
        st.sampled_from([*'{}[]()".;=,:', "${", "''", "a", "pkgs", "with", "let", "in", "config"])
    )
)
def test_any_code_can_be_scanned(tokens):
    assert all(len(path) > 1 for path in names_in(code_block(" ".join(tokens), "nix")).used)
