# A small stand-in for nixpkgs' lib. Its errors are worded as the real ones are.
with builtins;
let
  lib = import ./modules.nix lib // {
    inherit head tail concatMap;
    trivial.release = "26.05";
    optional = condition: value: if condition then [ value ] else [ ];
    optionals = condition: list: if condition then list else [ ];
    optionalAttrs = condition: set: if condition then set else { };
    splitString = mark: text: filter isString (split "[${mark}]" text);
    hasSuffix = end: text: match ".*${end}" text != null;
    importJSON = file: fromJSON (readFile file);
    genAttrs = names: f: listToAttrs (map (name: { inherit name; value = f name; }) names);
    setAttrByPath =
      path: value: if path == [ ] then value else { ${head path} = lib.setAttrByPath (tail path) value; };
  };
in
lib
