{
  description = "A Nix support bot that reproduces the problem in a jail and shows its evidence";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs =
    { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;
      forEachSystem =
        make:
        lib.genAttrs [ "x86_64-linux" "aarch64-linux" ] (
          system: make nixpkgs.legacyPackages.${system} self.packages.${system}.default
        );
      # Built from this flake's nixpkgs, since a stable release may lack a new enough matrix-nio.
      withPackage =
        module:
        { lib, pkgs, ... }:
        {
          imports = [ module ];
          services.genie-agent.package =
            lib.mkDefault
              self.packages.${pkgs.stdenv.hostPlatform.system}.default;
        };
    in
    {
      packages = forEachSystem (pkgs: _: { default = pkgs.callPackage ./nixos/package.nix { }; });

      apps = forEachSystem (
        pkgs: genie: {
          default = {
            type = "app";
            program = lib.getExe genie;
            meta.description = "The genie command";
          };
          fix = {
            type = "app";
            program = "${pkgs.writeShellScript "genie-fix" ''exec ${lib.getExe genie} fix "$@"''}";
            meta.description = "Repair a flake, a folder or a Nix file";
          };
        }
      );

      devShells = forEachSystem (
        pkgs: genie: {
          default = pkgs.mkShell {
            inputsFrom = [ genie ];
            packages = genie.programs ++ [ pkgs.ruff ];
          };
        }
      );

      checks = forEachSystem (
        pkgs: genie: {
          package = genie;
          vm = pkgs.testers.runNixOSTest (import ./nixos/test.nix self.nixosModules.default);
        }
      );

      nixosModules.default = withPackage ./nixos/module.nix;
      homeModules.default = withPackage ./nixos/home.nix;
    };
}
