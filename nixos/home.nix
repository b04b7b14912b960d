# A personal Genie for Home Manager: the command, its settings, and `genie up` as a user service.
{
  config,
  lib,
  pkgs,
  ...
}:

let
  cfg = config.services.genie-agent;
  toml = pkgs.formats.toml { };
  genie = lib.getExe cfg.package;

  # So that a misspelt key fails before the switch.
  configFile = pkgs.runCommand "genie-agent.toml" { } ''
    cp ${toml.generate "genie-agent-unchecked.toml" cfg.settings} $out
    ${genie} --config $out check
  '';
in
{
  options.services.genie-agent = {
    enable = lib.mkEnableOption "a personal Genie, the Nix support bot";

    package = lib.mkOption {
      type = lib.types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = lib.literalExpression "pkgs.callPackage ./package.nix { }";
      description = "The Genie package.";
    };

    settings = lib.mkOption {
      inherit (toml) type;
      default = { };
      example.model = {
        base_url = "http://127.0.0.1:11434/v1";
        id = "qwen3";
      };
      description = ''
        Any key of docs/configuration.md. Without `model` there is no service, only the commands
        that need none, such as `genie fix`.
      '';
    };
  };

  config = lib.mkIf cfg.enable {
    assertions =
      import ./credentials.nix lib (path: "settings.${lib.concatStringsSep "." path}") cfg.settings
      ++ [
        (lib.hm.assertions.assertPlatform "services.genie-agent" pkgs lib.platforms.linux)
        {
          assertion = !(cfg.settings ? user);
          message = "services.genie-agent.settings.user: that is for the NixOS module. Remove it.";
        }
      ];

    # A user's services do not inherit the shell's XDG_STATE_HOME.
    services.genie-agent.settings.state_dir = lib.mkDefault "${config.xdg.stateHome}/genie-agent";
    home.packages = [ cfg.package ];
    xdg.configFile."genie-agent/config.toml".source = configFile;

    systemd.user.services.genie-agent = lib.mkIf (cfg.settings ? model) {
      Unit.Description = "Genie, the Nix support bot";
      Service = {
        # It names the file in the store, so a change of settings restarts it.
        ExecStart = "${genie} --config ${configFile} up";
        Restart = "on-failure";
        RestartSec = 3;
        # A mistake in the set-up, which no restart mends.
        RestartPreventExitStatus = 2;
        # `genie up` stops the daemons in order.
        KillMode = "mixed";
        # A core would hold credentials.
        LimitCORE = 0;
      };
      Install.WantedBy = [ "default.target" ];
    };
  };
}
