# Forces a value as far as a build would, and leaves something that JSON can hold.
let
  force =
    value:
    if builtins.isFunction value then
      "«lambda»"
    else if builtins.isPath value then
      toString value
    else if builtins.isList value then
      map force value
    else if !builtins.isAttrs value then
      value
    else if value.type or null == "derivation" then
      value.drvPath
    else if value ? activationPackage then
      value.activationPackage.drvPath
    else if value ? options && value ? config then
      force (value.config.system.build.toplevel or (removeAttrs value.config [ "_module" ]))
    else
      builtins.mapAttrs (_: force) value;
in
force
