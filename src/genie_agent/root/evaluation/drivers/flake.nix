# Chooses among a flake's outputs and evaluates them, in one run. Gives the list of their values.
# An error ends the run, so each step is announced before it is taken.
{ tell, finish }:
{
  reference,
  # Where the attribute that was asked for may be. With none, `kinds` and `words` choose.
  paths,
  kinds,
  kindsAreGuesses,
  words,
  system,
  systemIsAskers,
  ...
}:
with builtins;
let
  inherit (getFlake reference) outputs;

  most = 6;
  mostOfAKind = 3;
  configurations = [ "nixosConfigurations" "darwinConfigurations" "homeConfigurations" ];
  # Evaluating one of these proves little.
  unlikely = [ "overlays" "nixosModules" "homeModules" "darwinModules" "templates" "formatter" "lib" "apps" ];

  at = foldl' (value: name: value.${name}) outputs;
  has = value: path: path == [ ] || isAttrs value && value ? ${head path} && has value.${head path} (tail path);
  take = count: list: genList (elemAt list) (if count < length list then count else length list);
  evaluate = path: tell { evaluates = path; } (finish (at path));

  isNamed = name: name != "default" && elem name words;
  rank =
    name:
    if isNamed name then 0
    else if any (part: isString part && isNamed part) (split "[@._]" name) then 1
    else if any (part: isString part && isNamed part) (split "[@._-]" name) then 2
    else if name == "default" then 3
    else 4;

  # The set that holds a kind's members: its own, or that of one system.
  holder =
    kind:
    let
      names = if isAttrs outputs.${kind} then attrNames outputs.${kind} else [ ];
      systems = filter (name: match ".*-(linux|darwin)" name != null) names;
    in
    if systems == [ ] || elem kind configurations then [ kind ]
    else if systemIsAskers || elem system systems then [ kind system ]
    else [ kind (head systems) ];

  members =
    path:
    let
      value = at path;
    in
    if !has outputs path then [ ]
    else if isAttrs value && !(value ? outPath) then
      map (name: path ++ [ name ]) (sort (a: b: rank a < rank b) (attrNames value))
    else [ path ];

  # Each value is whole before the next kind is even listed, so errors come in order of likelihood.
  through =
    remaining: done:
    let
      kind = head remaining;
      path = tell { evaluates = [ kind ]; } (holder kind);
      found = tell { evaluates = path; } (members path);
      room = most - length done;
      values = map evaluate (take (if room < mostOfAKind then room else mostOfAKind) found);
    in
    if remaining == [ ] || room == 0 then done
    else if done == [ ] && !has outputs path then tell { lacks = path ++ [ "default" ]; } [ ]
    else tell { finds = take 100 found; } (deepSeq values (through (tail remaining) (done ++ values)));

  present = filter (kind: outputs ? ${kind}) kinds;
  holdsNamed = kind: elem kind configurations && any (path: rank (elemAt path (length path - 1)) < 2) (members [ kind ]);
  byName = partition holdsNamed present;
  others = filter (name: !elem name (kinds ++ [ "legacyPackages" ])) (attrNames outputs);
  likely = through (if kindsAreGuesses then byName.right ++ byName.wrong else present) [ ];

  isEmpty = value: isAttrs value && attrNames value == [ ];
  isHollow = name: tell { evaluates = [ name ]; } (isEmpty outputs.${name} || isEmpty (at (holder name)));
  firstOf = names: map (name: evaluate [ name ]) (take most (filter (name: !isHollow name) names));
  own = partition (name: !elem name unlikely) (sort (a: b: rank a < rank b) others);
  rest = let values = firstOf own.right; in if values != [ ] then values else take 1 (firstOf own.wrong);

  asked = candidates:
    if candidates == [ ] then [ ]
    else if has outputs (head candidates) then [ (evaluate (head candidates)) ]
    else asked (tail candidates);
in
if paths != [ ] then
  asked paths
else
  tell { finds = map (name: [ name ]) (take 100 own.right); } (if likely != [ ] then likely else rest)
