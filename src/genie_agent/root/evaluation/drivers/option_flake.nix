# One of a flake's configurations, made without the asker's definitions.
# The flake's outputs are called again, with inputs whose functions take those out first.
{ stripping, standIn, unchecked }:
{ reference, file, path, ... }@request:
with builtins;
let
  flake = getFlake reference;
  # Nix names the store's folder in more than one way.
  top = unsafeDiscardStringContext (baseNameOf flake.sourceInfo.outPath);
  strip = stripping (request // {
    inherit inputs standIn;
    isOwn = name: match ".*${top}.*" name != null;
  });

  system = more: make: arguments:
    make (arguments // { modules = strip arguments.modules or [ ] ++ [ standIn ] ++ more; }) // { isStripped = true; };
  replacements = lib: {
    nixosSystem = system [ ] lib.nixosSystem;
    darwinSystem = system [ ] lib.darwinSystem;
    homeManagerConfiguration = system [ unchecked ] lib.homeManagerConfiguration;
    extend = overlay: replaced (lib.extend overlay);
    mkFlake =
      if path != [ ] then lib.mkFlake
      else arguments: module: { flakeParts = lib.evalFlakeModule arguments { imports = strip [ module ]; }; };
  };
  replaced = lib: if isAttrs lib then lib // intersectAttrs lib (replacements lib) else lib;

  inputs = mapAttrs (_: input: input // (if input ? lib then { lib = replaced input.lib; } else { })) flake.inputs // {
    self = outputs // flake // { inherit outputs; inputs = removeAttrs inputs [ "self" ]; };
  };
  outputs = (import "${flake.outPath}/${file}").outputs inputs;

  all = concatMap (kind: attrValues outputs.${kind} or { }) [ "nixosConfigurations" "darwinConfigurations" "homeConfigurations" ];
  configuration =
    if path != [ ] then foldl' (value: name: value.${name}) outputs path
    else outputs.flakeParts or (if all == [ ] then throw "This flake has no configuration." else head all);
in
# One that was made in some other way still has its definitions.
if configuration ? isStripped || !configuration ? extendModules then configuration
else configuration.extendModules { modules = [ { _module.check = false; } ]; }
