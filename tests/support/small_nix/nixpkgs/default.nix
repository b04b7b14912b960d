# A small stand-in for nixpkgs' packages.
{ system ? builtins.currentSystem, overlays ? [ ], config ? { } }:
let
  lib = import ./lib;
  base = final: lib.genAttrs [ "hello" "htop" "ripgrep" "vim" "zlib" ] (name: final.stdenv.mkDerivation { inherit name; }) // {
    inherit lib overlays;
    pkgs = final;
    stdenv = derivation { name = "stdenv"; inherit system; builder = "/bin/sh"; } // {
      mkDerivation = attributes:
        derivation ({ name = attributes.pname or ""; inherit system; builder = "/bin/sh"; } // attributes)
        // { overrideAttrs = f: final.stdenv.mkDerivation (attributes // f attributes); };
    };
    mkShell = attributes: final.stdenv.mkDerivation ({ name = "nix-shell"; } // attributes);
    callPackage = file: more: let f = import file; in f (builtins.intersectAttrs (builtins.functionArgs f) final // more);
  };
  extend = layers: overlay: final: let prev = layers final; in prev // overlay final prev;
  pkgs = builtins.foldl' extend base overlays pkgs;
in
pkgs
