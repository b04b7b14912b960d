{ greeting, name }:
derivation {
  name = "greeter";
  system = "x86_64-linux";
  builder = "/bin/sh";
  args = [ "-c" "echo ${greeting}, ${name} > $out" ];
}
