# Forces a value as far as a build would, and leaves something that JSON can hold.
let
  isDerivation = value: value.type or null == "derivation";

  # All of nixpkgs is too much, so only what its overlays define.
  overlaid =
    pkgs:
    builtins.mapAttrs (name: _: if isDerivation pkgs.${name} then pkgs.${name}.drvPath else "…") (
      builtins.foldl' (names: overlay: names // overlay pkgs pkgs) { stdenv = null; } pkgs.overlays or [ ]
    );

  force =
    parents: value:
    if builtins.isFunction value then
      "«lambda»"
    else if builtins.isPath value then
      toString value
    else if builtins.isList value then
      map (force parents) value
    else if !builtins.isAttrs value then
      value
    else if isDerivation value then
      value.drvPath
    else if value ? activationPackage then
      value.activationPackage.drvPath
    else if value ? options && value ? config then
      force parents (value.config.system.build.toplevel or (removeAttrs value.config [ "_module" ]))
    else if value ? stdenv && value ? callPackage then
      overlaid value
    else if value ? __toString then
      toString value
    else if builtins.elem value parents then
      "«repeated»"
    else
      builtins.mapAttrs (_: force ([ value ] ++ parents)) value;
in
force [ ]
