{ config, lib, pkgs, ... }:
{
  options.services.mako.enable = lib.mkOption { type = lib.types.bool; default = false; };
  config.home.packages = lib.mkIf config.services.mako.enable [ pkgs.mako ];
}
