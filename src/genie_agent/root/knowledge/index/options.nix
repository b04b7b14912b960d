# Prints each option of a configuration as a line of JSON, much as a channel lists NixOS's.
# Some errors cannot be caught, so each step is announced, and the next run steps around the last.
{
  # The module, such as `programs.git`, at which the last run ended.
  resume,
  # Steps that have ended a run.
  avoided,
}:
render: configuration:
with builtins;
let
  attempt = value: let tried = tryEval (deepSeq value value); in if tried.success then tried.value else null;
  literal = value: {
    _type = "literalExpression";
    text = render 4 value;
  };
  shown = name: value: let text = attempt (literal value); in if text == null then { } else { ${name} = text; };
  quoted = name: if match "[A-Za-z_<*][A-Za-z0-9_'>-]*" name == null then toJSON name else name;
  dotted = path: concatStringsSep "." (map quoted path);

  print = entry: trace "option ${toJSON entry}" null;
  step = name: instead: value: if elem name avoided then instead else trace "step ${name}" value;
  each = f: foldl' (_: item: f item) null;

  # In a submodule's options, `loc` holds the placeholders.
  describe =
    path: option:
    let
      description = attempt (option.description.text or option.description or null);
      hidden = option.visible or true == false || option.internal or false;
      entry = {
        inherit description hidden;
        name = dotted option.loc or path;
        type = option.type.description or "";
        declarations = map toString option.declarations or [ ];
        removed = hidden && description == null && option ? apply && !(tryEval (option.apply null)).success;
      };
      values =
        (if option ? example then shown "example" option.example else { })
        // (if option ? defaultText || option ? default then shown "default" option.defaultText or option.default else { });
      inside = if option ? type.getSubOptions then option.type.getSubOptions option.loc or path else { };
      whole = entry // (if hidden then { } else step "values ${dotted path}" { } values);
    in
    seq (deepSeq entry (print whole)) (
      # As in the manual: a type may contain itself.
      if hidden || option.visible or true == "shallow" then null
      else step "inside ${dotted path}" null (walk path inside)
    );

  walk =
    path: node:
    if node._type or null == "option" then describe path node
    else each (name: visit (path ++ [ name ]) node.${name}) (attrNames (removeAttrs node [ "_module" "_freeformOptions" ]));

  # What cannot be read takes any name.
  visit =
    path: node:
    if length path == 2 && path < resume then null
    else step "at ${dotted path}" (print { name = dotted path; hidden = true; type = "unspecified"; }) (
      if length path == 2 then trace "resume ${toJSON path}" (walk path node) else walk path node
    );
in
walk [ ] configuration.options
