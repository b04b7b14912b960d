# A small package set with overlays, callPackage and override.
{ overlays ? [ ], config ? { } }:
let
  base = final: {
    mkDerivation = { pname, version, unfree ? false, ... }@attributes:
      if unfree && !(config.allowUnfree or false) then
        throw "Package '${pname}-${version}' has an unfree license, refusing to evaluate."
      else derivation (attributes // {
        name = "${pname}-${version}";
        system = "x86_64-linux";
        builder = "/bin/sh";
      });
    callPackage = file: arguments:
      let
        function = import file;
        found = builtins.intersectAttrs (builtins.functionArgs function) final;
      in
      function (found // arguments) // { override = more: final.callPackage file (arguments // more); };
    zlib = final.mkDerivation { pname = "zlib"; version = "1.3.1"; };
    openssl = final.mkDerivation { pname = "openssl"; version = "3.4.0"; };
    editor = final.mkDerivation { pname = "editor"; version = "4.2"; unfree = true; };
    python3Packages.requests = final.mkDerivation { pname = "requests"; version = "2.32.3"; };
  };
  extend = layers: overlay: final: let prev = layers final; in prev // overlay final prev;
  pkgs = builtins.foldl' extend base overlays pkgs;
in
pkgs
