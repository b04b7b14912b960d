{ config, lib, pkgs, ... }:
let
  inherit (lib) mkOption types;
in
{
  options = {
    home.activationPackage = mkOption { type = types.package; };
    home.homeDirectory = mkOption { type = types.str; };
    home.packages = mkOption { type = types.listOf types.package; default = [ ]; };
    home.stateVersion = mkOption { type = types.str; };
    home.username = mkOption { type = types.str; };
    programs.git.userName = mkOption { type = types.str; default = ""; };
    programs.tmux.enable = mkOption { type = types.bool; default = false; };
    warnings = mkOption { type = types.listOf types.str; default = [ ]; };
  };
  config.home.activationPackage = pkgs.stdenv.mkDerivation {
    name = "home-manager-generation";
    inherit (config.home) homeDirectory packages stateVersion username;
    tmux = config.programs.tmux.enable;
  };
}
