# Forces a value as far as a build would, and leaves something that JSON can hold.
let
  isDerivation = value: value.type or null == "derivation";

  # All of nixpkgs is too much, so only what its overlays define.
  overlaid =
    pkgs:
    let
      defined = builtins.foldl' (names: overlay: names // overlay pkgs pkgs) { stdenv = null; } pkgs.overlays or [ ];
      fileOf = name: set: (builtins.unsafeGetAttrPos name set).file or null;
      # An overlay may extend a large set, of which only the names written in its own file count.
      within =
        file: depth: value:
        let
          own = set: builtins.filter (name: fileOf name set == file) (builtins.attrNames set);
          inside = set: map (name: within file (depth - 1) set.${name}) (own set);
        in
        if isDerivation value then
          builtins.deepSeq (if depth > 0 && value ? sitePackages && value ? pkgs then inside value.pkgs else null) value.drvPath
        else if builtins.isAttrs value && depth > 0 && file != null then builtins.deepSeq (inside value) "…"
        else "…";
    in
    builtins.mapAttrs (name: _: within (fileOf name defined) 4 pkgs.${name}) defined;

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
