{ lib, ... }:
let inherit (lib) mkOption types; in
{
  options.networking.hostName = mkOption { type = types.str; };
  options.networking.openPorts = mkOption { type = types.listOf types.port; default = [ ]; };
  options.services.web.enable = mkOption { type = types.bool; default = false; };
  options.services.web.port = mkOption { type = types.port; default = 80; };
  options.services.web.logLevel = mkOption {
    type = types.enum [ "debug" "info" "error" ];
    default = "info";
  };
}
