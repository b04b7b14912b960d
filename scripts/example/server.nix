{ settings }:
let
  configuration = builtins.toFile "nginx.conf" ''
    server {
      listen ${settings.port};
      server_name ${settings.hostname};
      root ${settings.root};
      gzip ${if settings.compression.enable then "on" else "off"};
    }
  '';
in
derivation {
  name = "web-server";
  system = "x86_64-linux";
  builder = "/bin/sh";
  args = [ "-c" "echo ${configuration} > $out" ];
}
