{ system ? "x86_64-linux", modules, specialArgs ? { } }:
let
  pkgs = import ../.. { inherit system; };
  inherit (pkgs.lib) mkOption types;
  base = { config, ... }: {
    options = {
      boot.loader.grub.device = mkOption { type = types.str; default = ""; };
      environment.systemPackages = mkOption { type = types.listOf types.package; default = [ ]; };
      fileSystems = mkOption { type = types.attrs; default = { }; };
      networking.hostName = mkOption { type = types.str; default = "nixos"; };
      programs.tmux.enable = mkOption { type = types.bool; default = false; };
      system.build.toplevel = mkOption { type = types.package; };
      system.stateVersion = mkOption { type = types.str; default = "26.05"; };
    };
    config.system.build.toplevel =
      if !config.fileSystems ? "/" then
        throw "\nFailed assertions:\n- The ‘fileSystems’ option does not specify your root file system."
      else if config.boot.loader.grub.device == "" then
        throw "\nFailed assertions:\n- You must set the option ‘boot.loader.grub.devices’ or 'boot.loader.grub.mirroredBoots' to make the system bootable."
      else
        pkgs.stdenv.mkDerivation {
          name = "nixos-system-${config.networking.hostName}";
          inherit (config.environment) systemPackages;
          tmux = config.programs.tmux.enable;
        };
  };
in
pkgs.lib.evalModules {
  modules = [ base ] ++ modules;
  specialArgs = { inherit pkgs; modulesPath = toString ../modules; } // specialArgs;
}
