# Looks paths up among a configuration's options, and those that begin with `pkgs` among its packages.
{
  paths,
  # If not, nothing is evaluated but the options on each path, and not their defaults.
  thorough,
  advises,
  ...
}:
render: configuration:
with builtins;
let
  isOption = node: node._type or null == "option";
  take = count: list: genList (elemAt list) (if count < length list then count else length list);
  attempt = value: let tried = tryEval (deepSeq value value); in if tried.success then tried.value else null;
  unhidden = node: removeAttrs node [ "_module" "_freeformOptions" ];
  isShown = node: !isOption node || node.visible or true != false && !node.internal or false;
  shown = node: filter (name: !thorough || isShown node.${name}) (attrNames (unhidden node));

  text = value: attempt (render 4 value);

  element = type: type.nestedTypes.elemType or type.nestedTypes.finalType or null;
  nesting = depth: type: if type == null || depth == 0 then [ ] else [ type ] ++ nesting (depth - 1) (element type);
  subOptions = type: if type ? getSubOptions then type.getSubOptions [ ] else { };
  choices = type: let payload = type.functor.payload; in payload.values or payload;

  # `root` is where the module system that declares it begins, which is what an alias is relative to.
  describe =
    { trail, root, ... }: option:
    let
      types = nesting 4 option.type or null;
      description = option.description.text or option.description or null;
    in
    {
      inherit root;
      path = trail;
      description = attempt description;
      type = option.type.description or "";
      types = map (type: type.name or "") types;
      choices = attempt (map (render 1) (concatMap choices (filter (type: type.name or "" == "enum") types)));
      default =
        if option ? defaultText then text option.defaultText
        else if option ? default && thorough then text option.default
        else null;
      example = if option ? example then text option.example else null;
      declaredIn = map toString option.declarations or [ ];
      readOnly = option.readOnly or false;
      isMerged = !isShown option && description == null && attempt (option.default or null) == "_mkMergedOptionModule";
      isRemoved = !isShown option && description == null && option ? apply && !(tryEval (option.apply null)).success;
    };

  # A place is how far a walk has come. Each step gives the last place, with a `kind`.
  step = place: place // { trail = place.trail ++ [ (head place.rest) ]; rest = tail place.rest; };
  has = node: path: path == [ ] || isOption node || node ? ${head path} && has node.${head path} (tail path);

  atNode =
    place: node:
    let
      name = head place.rest;
      here = place // { option = { inherit place; value = node; }; };
    in
    if isOption node then
      if place.rest == [ ] then here // { kind = "option"; members = shown (subOptions node.type or { }); }
      else inType here node.type or { }
    else if place.rest == [ ] then place // { kind = "group"; members = shown node; }
    else if node ? ${name} then atNode (step place // { above = [ { inherit (place) trail; inherit node; } ] ++ place.above; }) node.${name}
    else place // {
      kind = if node ? _freeformOptions then "value" else "missing";
      above = [ { inherit (place) trail; inherit node; } ] ++ place.above;
    };

  scalars = "bool.*|.*[iI]nt[0-9]*|intBetween|float|number.*|.*[sS]tr|strMatching.*|separatedString|enum|path";
  inType =
    place: type:
    let
      name = type.name or "";
      inside = subOptions type;
      next = head place.rest;
      sides = map (inType place) [ type.nestedTypes.left type.nestedTypes.right ];
      enter = at: atNode (at // { root = at.trail; above = [ ]; }) inside;
    in
    if place.rest == [ ] then place // { kind = if unhidden inside == { } then "value" else "group"; members = shown inside; }
    else if name == "submodule" then enter place
    else if name == "either" && type ? nestedTypes.left then
      head (filter (side: side.kind != "missing") sides ++ sort (a: b: length a.above > length b.above) sides)
    else if match scalars name != null then place // { kind = "missing"; above = [ ]; }
    else if element type == null then
      if unhidden inside == { } then place // { kind = "value"; }
      # Errors name flake-parts' `perSystem` with a system, and people without.
      else if inside ? ${next} || name == "deferredModule" && match ".*-(linux|darwin)" next == null then enter place
      else enter (step place)
    else if match ".*([aA]ttrsOf|dagOf)" name != null then inType (step place) (element type)
    else if name == "listOf" then
      if match "[[].*|[*]|[0-9]+" next != null then inType (step place) (element type)
      else if (element type).name or "" == "submodule" then inType place (element type)
      else place // { kind = "missing"; above = [ ]; }
    else if elem name [ "nullOr" "unique" "uniq" "coercedTo" ] then inType place (element type)
    else place // { kind = "value"; };

  # Paths that exist, and differ by a name that is replaced, put in or left out.
  elsewhere =
    { above, rest, trail, ... }:
    let
      inherit (head above) node;
      through = path: map (name: [ name ] ++ path) (shown node);
      fits = node: path: path != [ ] && isExactly node path;
      isExactly = node: path: path == [ ] && isShown node || path != [ ] && !isOption node && node ? ${head path} && isExactly node.${head path} (tail path);
      replaced = if tail rest == [ ] then [ ] else filter (path: !isOption node.${head path} && has node path) (through (tail rest));
    in
    map (path: trail ++ path) (filter (fits node) (through rest ++ [ (tail rest) ]))
    ++ concatMap (up: if fits up.node rest then [ (up.trail ++ rest) ] else [ ]) (tail above)
    ++ map (path: trail ++ path) (filter (path: isNear (head rest) (head path)) replaced);

  # A rough sieve, which keeps the output small. Root ranks what passes.
  isNear =
    wanted: name:
    let
      size = stringLength wanted;
      end = text: let n = stringLength text; in substring (if n < 2 then 0 else n - 2) 2 text;
    in
    stringLength name <= size + 3 && stringLength name >= size - 3
    && (substring 0 2 name == substring 0 2 wanted || end name == end wanted);

  pkgs = configuration.pkgs or configuration._module.args.pkgs or configuration.config._module.args.pkgs or null;
  inPackages =
    place: set:
    let
      name = head place.rest;
    in
    if place.rest == [ ] || !(tryEval set).success || !isAttrs set || set ? outPath then place // { kind = "value"; }
    else if set ? ${name} then inPackages (step place) set.${name}
    else place // { kind = "missing"; near = take 400 (filter (isNear name) (attrNames set)); };

  walk =
    path:
    let
      start = { trail = [ ]; root = [ ]; above = [ ]; rest = path; };
    in
    if take 1 path == [ "pkgs" ] then inPackages (step start) pkgs else atNode start configuration.options;
  places = map walk paths;
  level = place: if place.above == [ ] then "" else toJSON (head place.above).trail;
in
{
  system =
    with configuration;
    if options ? home.stateVersion then "home"
    else if options ? perSystem then "flake-parts"
    else if options ? launchd then "darwin"
    else "nixos";
  # Many paths share their siblings.
  levels = listToAttrs (map (place: { name = level place; value = if place.above == [ ] then [ ] else shown (head place.above).node; }) places);
  found = map (place: {
    inherit (place) kind;
    known = length place.trail;
    level = level place;
    near = place.near or [ ];
    members = place.members or [ ];
    option = if place ? option then describe place.option.place place.option.value else null;
    elsewhere = if place.kind == "missing" && place.above != [ ] && thorough then take 60 (elsewhere place) else [ ];
    # Only the error that reading a removed option throws says what took its place.
    advice = if advises then place.option.value.apply null else null;
  }) places;
}
