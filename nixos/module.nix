{
  config,
  lib,
  pkgs,
  ...
}:

let
  cfg = config.services.genie-agent;
  experts = lib.filterAttrs (_: expert: expert != null) cfg.experts;

  # A path value would be copied to the store, which everyone can read.
  outsideStore = lib.mapNullable toString;
  model = options: {
    base_url = options.baseUrl;
    id = options.id;
    key_file = outsideStore options.keyFile;
  };
  fromOptions = lib.filterAttrsRecursive (_: value: value != null) {
    inherit (cfg) user;
    load_credential = cfg.loadCredential;
    model = model cfg.model;
    guard.model = model cfg.guard;
    eval.memory_max = cfg.eval.memoryMax;
    tier1.executor = cfg.tier1.executor;
    matrix = lib.mapNullable (matrix: {
      inherit (matrix) homeserver rooms admission;
      user_id = matrix.userId;
      token_file = outsideStore matrix.tokenFile;
    }) cfg.matrix;
    experts = lib.mapAttrs (_: expert: {
      token_file = outsideStore expert.tokenEnvironmentFile;
      memory_dir = expert.memoryDir;
      claude = lib.getExe expert.package;
    }) experts;
  };

  # From the settings, since a daemon may be configured there alone.
  tiers = lib.filter (tier: cfg.settings.experts ? ${tier}) (lib.attrNames cfg.experts);
  accounts = lib.genAttrs (
    [ cfg.user ]
    ++ map (role: "${cfg.user}-${role}") (
      [ "guard" ] ++ lib.optional (cfg.settings ? matrix) "matrix" ++ tiers
    )
  );

  configFile = (pkgs.formats.toml { }).generate "genie-agent.toml" cfg.settings;

  # The units name the file in the store, so a change of settings restarts the daemons.
  units = pkgs.runCommand "genie-agent-units" { } ''
    ${lib.getExe cfg.package} --config ${configFile} check
    ${lib.getExe cfg.package} --config ${configFile} units --exact $out/lib/systemd/system
  '';

  optionNames = {
    "model.key_file" = "model.keyFile";
    "guard.model.key_file" = "guard.keyFile";
    "matrix.token_file" = "matrix.tokenFile";
    "experts.public.token_file" = "experts.public.tokenEnvironmentFile";
    "experts.trusted.token_file" = "experts.trusted.tokenEnvironmentFile";
  };

  optionAt =
    path:
    let
      key = lib.concatStringsSep "." path;
      isTyped = optionNames ? ${key} && lib.hasAttrByPath path fromOptions;
    in
    if isTyped then optionNames.${key} else "settings.${key}";

  ptraceScope = config.boot.kernel.sysctl."kernel.yama.ptrace_scope" or null;
in
{
  imports = [ ./options.nix ];

  config = lib.mkIf cfg.enable {
    assertions = import ./credentials.nix lib optionAt cfg.settings ++ [
      {
        assertion = tiers == [ ] || builtins.match "[1-3]" (toString ptraceScope) != null;
        message = ''
          services.genie-agent.experts: without Yama, one process could read a token from another.
          Set boot.kernel.sysctl."kernel.yama.ptrace_scope" to 1 or more.
        '';
      }
    ];

    services.genie-agent.settings = fromOptions;
    environment.etc."genie-agent/config.toml".source = configFile;
    environment.etc."genie-agent/environment".source = builtins.toFile "genie-agent-environment" (
      lib.generators.toKeyValue { } (config.networking.proxy.envVars or { })
    );
    environment.systemPackages = [ cfg.package ];

    boot.kernel.sysctl = lib.mkIf (tiers != [ ]) {
      "kernel.yama.ptrace_scope" = lib.mkOverride 900 1;
    };

    users.groups = accounts (_: { });
    users.users = accounts (name: {
      isSystemUser = true;
      group = name;
    });

    systemd.packages = [ units ];
    systemd.targets.genie-agent.wantedBy = [ "multi-user.target" ];
  };
}
