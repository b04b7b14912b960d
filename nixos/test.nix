# `nix flake check` runs this in a VM.
module:
{ lib, ... }:
{
  name = "genie-agent";

  nodes.machine =
    { pkgs, ... }:
    {
      imports = [ module ];
      virtualisation.memorySize = 2048;

      services.genie-agent = {
        enable = true;
        model.baseUrl = "http://127.0.0.1:8080/v1";
        model.id = "mock";
        model.keyFile = "/run/model-key";
        eval.memoryMax = "512MiB";
      };

      systemd.tmpfiles.rules = [ "f /run/model-key 0600 root root - not-a-real-key" ];
      systemd.services.model = {
        wantedBy = [ "multi-user.target" ];
        environment.PYTHONPATH = "${pkgs.writeTextDir "model.py" (builtins.readFile ../tests/support/model.py)}";
        script = ''
          exec ${lib.getExe pkgs.python3} -c '
          import model, signal
          server = model.ScriptedModel(port=8080)
          signal.pause()'
        '';
      };
    };

  testScript = ''
    machine.wait_for_unit("genie-root.service")
    machine.wait_for_open_port(8080)
    machine.succeed(
        "mkdir -p /srv/flake",
        "echo '{ outputs = _: { a = { }.b; big = builtins.genList (x: x) 90000000; }; }'"
        " >/srv/flake/flake.nix",
    )

    with subtest("a question is answered with a jailed evaluation"):
        answer = machine.succeed(
            "genie ask Why --flake /srv/flake#a --thread t --as @a:example.org --json"
        )
        assert "attribute 'b' missing" in answer, answer

    with subtest("the journal follows it across daemons"):
        machine.succeed("journalctl --sync")
        machine.succeed("journalctl -u genie-root GENIE_THREAD=t | grep posted")
        machine.succeed("journalctl -u genie-guard GENIE_THREAD=t | grep judged")

    with subtest("an evaluation runs out of memory alone"):
        machine.succeed("genie status | grep 'memory by cgroup'")
        assert "oom" in machine.fail("genie eval /srv/flake#big --json")
        machine.succeed("systemctl show -p NRestarts genie-root | grep =0")

    with subtest("a reload reaches root"):
        machine.succeed("systemctl reload genie-root")
        machine.wait_until_succeeds("journalctl -u genie-root GENIE_EVENT=reloaded | grep reloaded")
  '';
}
