{ lib, pkgs, ... }:

let
  inherit (lib) mkOption types;

  required = type: description: mkOption { inherit type description; };
  optional =
    type: description:
    mkOption {
      inherit description;
      type = types.nullOr type;
      default = null;
    };
  table = options: types.submodule { inherit options; };

  expert = table {
    tokenEnvironmentFile = required types.path ''
      A file with the token from `claude setup-token`, bare or as `CLAUDE_CODE_OAUTH_TOKEN=…`.
    '';
    memoryDir = optional types.path "A folder that the expert can read, instead of Genie's notes.";
    package = lib.mkPackageOption pkgs "claude-code" { };
  };
in
{
  options.services.genie-agent = {
    enable = lib.mkEnableOption "Genie, the Nix support bot";

    package = mkOption {
      type = types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = lib.literalExpression "pkgs.callPackage ./package.nix { }";
      description = "The Genie package.";
    };

    user = mkOption {
      type = types.str;
      default = "genie-agent";
      description = ''
        Root's account. The others add `-guard`, `-matrix`, `-public` and `-trusted` to its name.
      '';
    };

    model = {
      baseUrl = required types.str "An OpenAI-compatible server, such as `http://127.0.0.1:8080/v1`.";
      id = required types.str "The model's name there.";
      keyFile = optional types.path "A file with its key.";
    };

    guard = {
      baseUrl = optional types.str "The guard's server, if it is not the model's.";
      id = optional types.str "The guard's model, if it is another.";
      keyFile = optional types.path "A file with the guard's key. It never uses the model's.";
    };

    matrix = optional (table {
      homeserver = optional types.str "The homeserver's address. By default, it is found from `userId`.";
      userId = required types.str "The bot's account.";
      tokenFile = required types.path "A file with its token. `genie matrix login` writes one.";
      rooms = optional (types.listOf types.str) "Ids or aliases of the rooms to join.";
      admission = optional (types.enum [
        "trusted"
        "public"
      ]) "Whom it answers. By default, only trusted senders.";
    }) "The bot's place in Matrix.";

    eval.memoryMax = optional types.str "The memory of one evaluation, such as `4GiB`.";

    tier1.executor = optional (types.attrsOf (types.listOf types.str)) ''
      The commands `start` and `stop` that run each worker in a container, instead of the jail.
    '';

    experts = {
      public = optional expert "The expert for public threads.";
      trusted = optional expert "The expert for trusted threads.";
    };

    loadCredential = mkOption {
      type = types.bool;
      default = true;
      description = ''
        Whether systemd hands each daemon its credentials, so that only uid 0 need read the files.
        Otherwise each file must be readable by its daemon's user.
      '';
    };

    settings = mkOption {
      inherit (pkgs.formats.toml { }) type;
      default = { };
      example = {
        owner_mxid = "@you:example.org";
      };
      description = "Any key of docs/configuration.md. Genie checks the result at build time.";
    };
  };
}
