# A small module system: typed options, defaults, priorities and assertions.
rec {
  types = {
    bool = { name = "boolean"; check = builtins.isBool; };
    str = { name = "string"; check = builtins.isString; };
    port = { name = "port number"; check = x: builtins.isInt x && x >= 0 && x < 65536; };
    enum = values: { name = "one of ${toString values}"; check = x: builtins.elem x values; };
    listOf = type: {
      name = "list of ${type.name}";
      check = x: builtins.isList x && builtins.all type.check x;
      merge = builtins.concatLists;
    };
  };
  mkOption = option: option // { _type = "option"; };
  mkIf = condition: content: { _type = "if"; inherit condition content; };
  mkOverride = priority: content: { _type = "override"; inherit priority content; };
  mkDefault = mkOverride 1000;
  mkForce = mkOverride 50;

  evalModules = { modules, specialArgs ? { } }:
    let
      lib = { inherit types mkOption mkIf mkDefault mkForce; };
      load = file:
        let
          imported = import file;
          module =
            if builtins.isFunction imported then imported ({ inherit config lib; } // specialArgs)
            else imported;
        in
        [ { options = module.options or { };
            config = module.config or (removeAttrs module [ "imports" "options" ]); } ]
        ++ builtins.concatMap load (module.imports or [ ]);
      loaded = builtins.concatMap load modules;

      below = name: definition:
        if definition._type or null == "if" then
          map (mkIf definition.condition) (below name definition.content)
        else if definition ? ${name} then [ definition.${name} ]
        else [ ];
      names = definition:
        if definition._type or null == "if" then names definition.content
        else builtins.attrNames definition;
      active = definition:
        if definition._type or null == "if" then
          (if definition.condition then active definition.content else [ ])
        else if definition._type or null == "override" then [ definition ]
        else [ (mkOverride 100 definition) ];

      merge = path: option: definitions:
        let
          all = builtins.concatMap active definitions;
          best = builtins.head (builtins.sort builtins.lessThan (map (d: d.priority) all));
          values = map (d: d.content) (builtins.filter (d: d.priority == best) all);
        in
        if all == [ ] then option.default or (throw "The option `${path}' is used but not defined.")
        else if !builtins.all option.type.check values then
          throw "A definition for option `${path}' is not of type `${option.type.name}'."
        else if option.type ? merge then option.type.merge values
        else if builtins.all (value: value == builtins.head values) values then builtins.head values
        else throw "The option `${path}' has conflicting definition values: ${builtins.toJSON values}";

      walk = path: options: definitions:
        if (builtins.head options)._type or null == "option" then
          merge (builtins.concatStringsSep "." path) (builtins.head options) definitions
        else
          builtins.zipAttrsWith
            (name: inner: walk (path ++ [ name ]) inner (builtins.concatMap (below name) definitions))
            options;
      unknown = path: options: definition:
        builtins.concatMap
          (name:
            let inner = builtins.catAttrs name options; in
            if inner == [ ] then [ (builtins.concatStringsSep "." (path ++ [ name ])) ]
            else if (builtins.head inner)._type or null == "option" then [ ]
            else builtins.concatMap (unknown (path ++ [ name ]) inner) (below name definition))
          (names definition);

      options = map (module: module.options) loaded;
      definitions = map (module: module.config) loaded;
      config = walk [ ] options definitions;
      strays = builtins.concatMap (unknown [ ] options) definitions;
    in
    if strays != [ ] then throw "The option `${builtins.head strays}' does not exist."
    else { inherit config; };
}
