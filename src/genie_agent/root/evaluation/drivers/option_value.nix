# An option's default or example as short Nix text, down to that depth.
with builtins;
let
  take = count: list: genList (elemAt list) (if count < length list then count else length list);
  render =
    depth: value:
    let
      inner = render (depth - 1);
      bindings = map (name: "${if match "[A-Za-z_][A-Za-z0-9_'-]*" name == null then toJSON name else name} = ${inner value.${name}};");
      between = open: close: items: concatStringsSep " " ([ open ] ++ take 12 items ++ take (if length items > 12 then 1 else 0) [ "…" ] ++ [ close ]);
    in
    if isFunction value then "«function»"
    else if isPath value then toString value
    else if !isAttrs value && !isList value then toJSON value
    else if value ? _type && value ? text then value.text
    else if value ? outPath then "«${value.name or "package"}»"
    else if depth == 0 then "…"
    else if isList value then between "[" "]" (map inner value)
    else between "{" "}" (bindings (attrNames value));
in
render
