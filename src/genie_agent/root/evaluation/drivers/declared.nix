# The inputs that a flake declares, those that only its outputs name included.
flake:
let
  plain = value: if builtins.isPath value then "./" else if builtins.isAttrs value then builtins.mapAttrs (_: plain) value else value;
  named = builtins.mapAttrs (_: _: { }) (builtins.functionArgs flake.outputs);
in
plain (removeAttrs (named // flake.inputs or { }) [ "self" ])
