# A small stand-in for Home Manager. Its errors and warnings are worded as the real ones are.
{ configuration, pkgs, extraSpecialArgs ? { } }:
let
  evaluated = pkgs.lib.evalModules {
    modules = [ configuration ./home.nix ./programs/mako.nix ];
    specialArgs = { inherit pkgs; modulesPath = toString ./.; } // extraSpecialArgs;
  };
  warned = builtins.foldl' (value: warning: builtins.trace "[1;31mwarning: ${warning}[0m" value);
in
warned (evaluated // { inherit (evaluated.config.home) activationPackage; }) evaluated.config.warnings
