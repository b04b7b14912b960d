{
  description = "A broken configuration, for Genie to repair. It has three faults, and no inputs.";

  outputs =
    { self }:
    {
      packages.x86_64-linux.default = import ./server.nix {
        settings = import ./settings.nix;
      };
    };
}
