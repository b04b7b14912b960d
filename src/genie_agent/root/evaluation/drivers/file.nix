# Evaluates a Nix file the way that its role calls for. Gives a list of the one value.
{ tell, finish, standIn }:
{
  file,
  role,
  path,
  system,
  # Whether to supply what a module takes from its caller, and Home Manager's system module.
  supplyArguments,
  addHomeManager,
  ...
}:
with builtins;
let
  source = /. + file;
  content = import source;
  wanted = if isFunction content then functionArgs content else { };
  pkgsWith = overlays: import <nixpkgs> { inherit system overlays; config = { }; };
  pkgs = pkgsWith [ ];

  argument =
    name:
    if name == "system" then system
    else if name == "inputs" then
      { nixpkgs = { inherit (pkgs) lib; outPath = <nixpkgs>; legacyPackages.${system} = pkgs; }; }
    else if match ".*([pP]kgs|[sS]table).*" name != null then pkgs
    else if match ".*([uU]ser|[nN]ame|[hH]ost)" name != null then "user"
    else { };
  given = [ "config" "lib" "pkgs" "options" "modulesPath" "utils" "specialArgs" "extendModules" ];
  lacking = filter (name: supplyArguments && !wanted.${name} && !elem name given) (attrNames wanted);
  specialArgs = tell { supplies = lacking; } (listToAttrs (map (name: { inherit name; value = argument name; }) lacking));

  modulesWith =
    homeManager:
    [ source standIn ]
    ++ (if addHomeManager then [ homeManager { home-manager.sharedModules = [ standIn ]; } ] else [ ]);

  evalDarwin = import <nix-darwin/eval-config.nix>;
  packageSet = if wanted ? buildPythonPackage || wanted ? buildPythonApplication then pkgs.python3Packages else pkgs;

  byRole = {
    nixos = import <nixpkgs/nixos/lib/eval-config.nix> {
      inherit system specialArgs;
      modules = modulesWith <home-manager/nixos>;
    };
    darwin = evalDarwin (intersectAttrs (functionArgs evalDarwin) {
      inherit specialArgs;
      lib = import <nixpkgs/lib>;
      modules = modulesWith <home-manager/nix-darwin> ++ [ { nixpkgs.source = <nixpkgs>; } ];
      enableNixpkgsReleaseCheck = false;
    });
    home = import <home-manager/modules> {
      inherit pkgs;
      configuration.imports = [ source standIn ];
      extraSpecialArgs = specialArgs;
    };
    package = packageSet.callPackage source { };
    overlay = pkgsWith [ content ];
    call = if isFunction content then content { } else content;
    value = content;
  };
in
# A syntax error needs no nixpkgs.
seq content [ (finish (foldl' (value: name: value.${name}) byRole.${role} path)) ]
