# Assertions that no credential in `settings` lies in the store. `optionAt` names a key's option.
lib: optionAt: settings:

let
  # Every key that ends in _file or _files names a secret, but for certificate authorities.
  isSecret = key: builtins.match ".*_files?" key != null && !lib.hasSuffix "ca_file" key;

  assertions =
    path: value:
    if lib.isList value then
      lib.concatMap (assertions path) value
    else if lib.isAttrs value && !lib.isDerivation value then
      lib.concatLists (lib.mapAttrsToList (name: assertions (path ++ [ name ])) value)
    else
      lib.optional (isSecret (lib.last path)) {
        assertion =
          lib.isString value && lib.hasPrefix "/" value && !lib.hasPrefix builtins.storeDir value;
        message = ''
          services.genie-agent.${optionAt path}:
          this would lie in the Nix store, which every user can read.
          Give an absolute path in quotes, such as "/run/secrets/genie-token".
        '';
      };
in
assertions [ ] settings
