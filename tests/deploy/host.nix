# The module, with stand-ins for the parts of NixOS and nixpkgs that it uses.
lib: configuration:
let
  inherit (lib) mkOption types;
  program = name: path: {
    type = "derivation";
    inherit name;
    outPath = path;
    meta.mainProgram = name;
  };
  pkgs = {
    claude-code = program "claude" "/claude-code";
    callPackage = _: _: program "genie" "$VENV";
    runCommand = _: _: script: script;
    formats.toml = _: {
      type = types.attrsOf types.anything;
      generate = _: _: "$SETTINGS";
    };
  };
  anything =
    type:
    mkOption {
      inherit type;
      default = type.emptyValue.value;
    };
  list = anything (types.listOf types.raw);
  set = anything (types.attrsOf types.anything);
  nixos.options = {
    assertions = list;
    boot.kernel.sysctl = set;
    environment.etc = set;
    environment.systemPackages = list;
    systemd.packages = list;
    systemd.targets = set;
    users.groups = set;
    users.users = set;
  };
  inherit
    (lib.evalModules {
      specialArgs = { inherit pkgs; };
      modules = [
        ../../nixos/module.nix
        nixos
        configuration
      ];
    })
    config
    ;
in
{
  inherit (config) boot systemd users;
  inherit (config.services.genie-agent) settings;
  failures = map (each: each.message) (lib.filter (each: !each.assertion) config.assertions);
}
