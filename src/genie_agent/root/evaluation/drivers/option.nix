# Looks an option up in a configuration, through submodules too.
path: configuration:
let
  attempt = value: let tried = builtins.tryEval (builtins.deepSeq value value); in if tried.success then tried.value else null;
  isOption = node: node._type or null == "option";
  text = value: value.text or value;
  # A package or a large set as a default would fill the whole result.
  brief =
    value:
    if builtins.isAttrs value then value.name or (builtins.attrNames value)
    else if builtins.isList value then map brief value
    else value;
  children = node: if isOption node then node.type.getSubOptions [ ] else node;

  walk =
    node: names:
    let
      name = builtins.head names;
      rest = builtins.tail names;
      inside = children node;
    in
    if names == [ ] then describe node
    else if inside ? ${name} then walk inside.${name} rest
    # In a set of submodules, the name is the user's own.
    else if isOption node && inside != { } then walk inside rest
    else { noSuchOption = name; here = builtins.attrNames inside; };

  describe =
    node:
    if !isOption node then
      { here = builtins.attrNames node; }
    else
      {
        type = node.type.description or null;
        default = attempt (if node ? defaultText then text node.defaultText else brief (node.default or null));
        description = attempt (text (node.description or null));
        declaredIn = node.declarations or [ ];
        definedIn = attempt (node.files or [ ]);
      };
in
walk (configuration.options or (throw "That attribute is no configuration.")) path
