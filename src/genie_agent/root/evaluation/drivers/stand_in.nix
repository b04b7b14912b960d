# A module that supplies what a part of a configuration lacks, to NixOS, nix-darwin or Home Manager.
# Each definition yields to any of the asker's, and is left out where its option does not exist.
{ system, supplied, users, enabled }:
{ config, lib, options, modulesPath, ... }:
let
  isDarwin = options ? system.maxStateVersion;
  home = if lib.hasSuffix "darwin" system then "/Users" else "/home";

  # Looking into an option's declaration here could make the module system recurse.
  declares = node: path: path == [ ] || node ? ${lib.head path} && declares node.${lib.head path} (lib.tail path);
  defineAs = name: value:
    let path = lib.splitString "." name; in
    lib.optionalAttrs (declares options path) (lib.setAttrByPath path value);
  yielding = lib.mkOverride 1490;
  define = name: value: defineAs name (yielding value);

  definitions = {
    "root file system" = [ (defineAs "fileSystems" { "/" = yielding { device = "/dev/root"; fsType = "ext4"; }; }) ];
    "boot loader" = [ (define "boot.loader.grub.device" "nodev") ];
    "state version" = [
      (define "system.stateVersion" (if isDarwin then config.system.maxStateVersion else options.system.stateVersion.default))
      (define "home.stateVersion" (lib.importJSON (modulesPath + "/../release.json")).release)
    ];
    user = [
      (define "home.username" "user")
      (define "home.homeDirectory" "${home}/${config.home.username}")
      (define "system.primaryUser" "user")
    ]
    ++ lib.optionals (!isDarwin) (map (name: defineAs "users.users" { ${name}.isNormalUser = yielding true; }) users);
  };
in
{
  _file = "Genie's stand-ins";
  key = "Genie's stand-ins";
  config = lib.mkMerge (
    lib.concatMap (name: definitions.${name}) supplied
    ++ map (name: define name true) enabled
    ++ [
      (defineAs "nixpkgs.hostPlatform" (lib.mkIf (options.nixpkgs.system.highestPrio or 1500 >= 1500) (yielding system)))
      # Manuals are slow to evaluate, and never the asker's problem.
      (define "documentation.nixos.enable" false)
      (define "manual.manpages.enable" false)
      (define "home.enableNixpkgsReleaseCheck" false)
    ]
    ++ lib.optional isDarwin (define "documentation.enable" false)
  );
}
