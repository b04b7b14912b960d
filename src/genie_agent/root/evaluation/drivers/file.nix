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
  # Values for those arguments.
  madeUp,
  # The command that needs a derivation of it, if any.
  builtBy,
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
    else if name == "self" then { outPath = dirOf source; } // (if isAttrs madeUp.self then madeUp.self else { })
    else if name == "inputs" then
      { nixpkgs = { inherit (pkgs) lib; outPath = <nixpkgs>; legacyPackages.${system} = pkgs; }; }
    else if match ".*([pP]kgs|[sS]table).*" name != null then pkgs
    else madeUp.${name} or { };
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

  # An option's name is enough for its value.
  select = value: name:
    if value ? ${name} then value.${name}
    else if value ? options && value ? config.${name} then value.config.${name}
    else throw "attribute '${name}' in selection path '${concatStringsSep "." path}' not found";

  holdsDerivation = value:
    value.type or null == "derivation"
    || isList value && any holdsDerivation value
    || isAttrs value && any (inner: inner.type or null == "derivation" || inner ? recurseForDerivations) (attrValues value);
  checked = value:
    if builtBy == "" || path != [ ] || holdsDerivation value then value
    else if builtBy == "nix-shell" then deepSeq (finish value) (throw "nix-shell requires a single derivation")
    else if isAttrs value then value
    else throw "expression does not evaluate to a derivation (or a set or list of those)";
in
# A syntax error needs no nixpkgs.
seq content [ (finish (checked (foldl' select byRole.${role} path))) ]
