{
  description = "A broken flake, for Genie to explain";

  outputs =
    { self }:
    {
      packages.x86_64-linux.default = import ./greeter.nix { greeting = "Hello"; };
    };
}
