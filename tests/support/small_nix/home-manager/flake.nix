{
  outputs = { self, nixpkgs }: {
    lib.homeManagerConfiguration = { pkgs, modules, extraSpecialArgs ? { } }:
      import ./modules { inherit pkgs extraSpecialArgs; configuration.imports = modules; };
  };
}
