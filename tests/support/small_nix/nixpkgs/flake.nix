{
  outputs = { self }: {
    lib = import ./lib // { nixosSystem = import ./nixos/lib/eval-config.nix; };
    legacyPackages = self.lib.genAttrs [ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ] (system: import ./. { inherit system; });
  };
}
