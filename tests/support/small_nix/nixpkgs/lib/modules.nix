lib:
with builtins;
rec {
  types = {
    bool = { description = "boolean"; check = isBool; };
    str = { description = "string"; check = isString; };
    package = { description = "package"; check = value: value ? drvPath; };
    anything = { description = "anything"; check = _: true; };
    listOf = type: {
      description = "list of ${type.description}";
      check = value: isList value && all type.check value;
      merge = concatLists;
    };
    attrs = { description = "attribute set"; check = isAttrs; merge = foldl' (a: b: b // a) { }; };
  };
  mkOption = option: option // { _type = "option"; };
  isOption = value: value._type or null == "option";
  mkIf = condition: content: { _type = "if"; inherit condition content; };
  mkMerge = contents: { _type = "merge"; inherit contents; };
  mkOverride = priority: content: { _type = "override"; inherit priority content; };
  mkDefault = mkOverride 1000;
  mkForce = mkOverride 50;

  evalModules =
    { modules, specialArgs ? { } }:
    let
      arguments = { inherit config options lib; } // specialArgs;
      call = f: f (mapAttrs (name: _: arguments.${name}) (functionArgs f) // arguments);
      load =
        parent: source:
        let
          isFile = isPath source || isString source;
          content = if isFile then import source else source;
          module = if isFunction content then call content else content;
          file = if isFile then toString source else module._file or parent;
          value = module.config or (removeAttrs module [ "imports" "options" "_file" "key" ]);
        in
        [ { inherit file value; options = module.options or { }; } ]
        ++ concatMap (load file) (module.imports or [ ]);
      loaded = concatMap (load "<unknown-file>") modules;

      # Definitions with each condition and merge moved one level down.
      spread =
        value:
        if value._type or null == "merge" then concatMap spread value.contents
        else if value._type or null == "if" then map (mapAttrs (_: mkIf value.condition)) (spread value.content)
        else [ value ];
      sets = concatMap (d: map (value: d // { inherit value; }) (spread d.value));
      below = name: definitions:
        map (d: d // { value = d.value.${name}; }) (filter (d: d.value ? ${name}) (sets definitions));
      active =
        d:
        if d.value._type or null == "if" then
          lib.optionals d.value.condition (active (d // { value = d.value.content; }))
        else if d.value._type or null == "override" then [ (d // { inherit (d.value) priority; value = d.value.content; }) ]
        else [ (d // { priority = 100; }) ];
      show = concatStringsSep ".";
      showAll = ds: concatStringsSep "" (map (d: "\n- In `${d.file}': ${toJSON d.value}") ds);

      merge =
        path: option: definitions:
        let
          each = concatMap (d: addErrorContext "while evaluating definitions from `${d.file}':" (active d)) definitions;
          best = filter (d: all (other: d.priority <= other.priority) each) each;
          values = catAttrs "value" best;
          wrong = filter (d: !option.type.check d.value) best;
        in
        addErrorContext "while evaluating the option `${show path}':" (
          if each == [ ] then
            option.default or (throw "The option `${show path}' was accessed but has no value defined. Try setting the option.")
          else if wrong != [ ] then
            throw "A definition for option `${show path}' is not of type `${option.type.description}'. Definition values:${showAll wrong}"
          else if option.type ? merge then option.type.merge values
          else if all (value: value == head values) values then head values
          else throw "The option `${show path}' has conflicting definition values:${showAll best}"
        );

      unite = declared: if isOption (head declared) then foldl' (a: b: a // b) { } declared else zipAttrsWith (_: unite) declared;
      options = unite (catAttrs "options" loaded);
      walk = path: node: definitions:
        if isOption node then node.apply or (value: value) (merge path node definitions)
        else mapAttrs (name: inner: walk (path ++ [ name ]) inner (below name definitions)) node;
      strays = path: node: definitions:
        concatMap (name:
          if !node ? ${name} then
            throw "The option `${show (path ++ [ name ])}' does not exist. Definition values:${showAll (below name definitions)}"
          else lib.optionals (!isOption node.${name}) (strays (path ++ [ name ]) node.${name} (below name definitions))
        ) (concatMap (d: attrNames d.value) (sets definitions));
      config = walk [ ] options loaded;
    in
    { inherit options; config = seq (strays [ ] options loaded) config; };
}
