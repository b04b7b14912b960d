# Takes the definitions out of the asker's modules, and leaves their imports and declarations.
{
  isOwn,
  standIn,
  # The flake's, for a module that takes them although nothing passes them on.
  inputs,
  # Whether to leave the asker's modules out altogether.
  bare,
  keepsHomeManager,
  keepsOverlays,
  ...
}:
with builtins;
let
  isFile = module: isPath module || isString module || isAttrs module && module ? outPath;
  listed = value: if isList value then value else [ ];
  only = names: intersectAttrs (listToAttrs (map (name: { inherit name; value = null; }) names));

  # What is defined at that path, under any condition.
  definitions =
    path: value:
    if !isAttrs value then (if path == [ ] then [ value ] else [ ])
    else if value._type or null == "merge" then concatMap (definitions path) value.contents
    else if value ? _type && value ? content then definitions path value.content
    else if path == [ ] then [ value ]
    else if value ? ${head path} then definitions (tail path) value.${head path}
    else [ ];
  sets = path: value: filter isAttrs (definitions path value);

  shared = value: { options, ... }: { config = if options ? home-manager then { home-manager = value; } else { }; };

  # Each user's modules become shared ones, since only those show in the declaration of `users`.
  homeManager =
    config:
    map (value: shared { extraSpecialArgs = value; }) (sets [ "home-manager" "extraSpecialArgs" ] config)
    ++ map (modules: shared { sharedModules = map strip (listed modules); }) (
      definitions [ "home-manager" "sharedModules" ] config
      ++ map (users: concatMap (definitions [ ]) (attrValues users)) (sets [ "home-manager" "users" ] config)
    );

  kept =
    module:
    let
      config = module.config or module;
      keepIf = wanted: modules: if wanted then modules else [ ];
    in
    # An explicit `config` may be the very thing that recurses.
    keepIf (!module ? config) (map (value: { _module.args = value; }) (sets [ "_module" "args" ] module))
    ++ keepIf keepsHomeManager (homeManager config)
    ++ keepIf keepsOverlays (map (value: { nixpkgs.overlays = value; }) (definitions [ "nixpkgs" "overlays" ] config));

  isWrittenByAsker =
    module:
    let
      place = unsafeGetAttrPos (head (attrNames module)) module;
    in
    module == { } || module ? _type || place == null || isOwn place.file;

  stripSet =
    isOwnFile: module:
    let
      imports = map strip (listed (module.imports or [ ]));
    in
    if !isAttrs module then { }
    else if isOwnFile || isWrittenByAsker module then
      only [ "_file" "key" "options" "disabledModules" ] module // { imports = imports ++ kept module; }
    else module // { inherit imports; };

  stripValue =
    isOwnFile: module: arguments:
    let
      function = if isAttrs module then module.__functor module else module;
      wanted = module.__functionArgs or (functionArgs function);
      argument = name: _: if name == "inputs" then inputs else arguments.config._module.args.${name};
    in
    stripSet isOwnFile (
      if isFunction module || module ? __functor then function (mapAttrs argument wanted // arguments) else module
    );

  strip =
    module:
    if !isFile module then stripValue false module
    else if !isOwn (toString module) then module
    else if !pathExists module then { }
    else arguments: { _file = toString module; key = toString module; } // stripValue true (import module) arguments;

  # Home Manager's defaults depend on the user, who has this name in a submodule's declarations.
  someUser =
    { options, ... }:
    {
      config =
        if !(keepsHomeManager && options ? home-manager) then { }
        else {
          home-manager.sharedModules = [ standIn ];
          users.users."‹name›" = { name = "user"; home = "/home/user"; };
        };
    };
in
modules: [ someUser ] ++ (if bare then [ ] else map strip (listed modules))
