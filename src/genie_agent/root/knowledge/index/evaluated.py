"""Lists Home Manager's and nix-darwin's options, which no channel does, by evaluating them."""

import asyncio
import contextlib
import json
from pathlib import Path
from subprocess import DEVNULL, PIPE

from genie_agent.config.values import MIB
from genie_agent.core.errors import Refused
from genie_agent.core.lockfile import LockedInput, nix_literal
from genie_agent.core.text import one_line, without_middle
from genie_agent.root.evaluation import commands, nar, nix, overlay, trace
from genie_agent.root.evaluation.declarations import UNCHECKED
from genie_agent.root.evaluation.query import NOBODY, Query
from genie_agent.root.evaluation.resources import Resources
from genie_agent.root.evaluation.sources import Sources, Unfetched
from genie_agent.sandbox.host import Sandbox
from genie_agent.sandbox.jail import kill

_CHANNELS = {"home": "home-manager", "darwin": "nix-darwin"}
_MOST_RUNS = 200
_LINE_SIZE = 8 * MIB
_CONFIGURATIONS = {
    "home": """import <home-manager/modules> {
      pkgs = import <nixpkgs> { config = { }; overlays = [ ]; };
      configuration.imports = [ standIn unchecked ];
    }""",
    "darwin": """let evaluate = import <nix-darwin/eval-config.nix>; in
      evaluate (builtins.intersectAttrs (builtins.functionArgs evaluate) {
        lib = import <nixpkgs/lib>;
        modules = [ standIn { nixpkgs.source = <nixpkgs>; } ];
        enableNixpkgsReleaseCheck = false;
      })""",
}


async def list_options(system: str, resources: Resources, sandbox: Sandbox, file: Path) -> None:
    """Writes one option to each line of the file. Raises Refused."""
    await nix.require_new_enough()
    with contextlib.ExitStack() as held:
        sources = Sources(resources, NOBODY, Query(), held)
        try:
            for channel in ("nixpkgs", _CHANNELS[system]):
                await sources.use_missed_channel(channel)
        except Unfetched as failure:
            cause = _cause(failure.finished.stderr)
            raise Refused("index", f"{failure.name} cannot be fetched: {cause}") from None
        listing = _Listing(system, resources, sandbox, sources.ready())
        for _ in range(_MOST_RUNS):
            if await listing.run():
                await asyncio.to_thread(file.write_text, "".join(listing.lines.values()), "utf-8")
                return
    raise Refused("index", "too many of them cannot be evaluated")


class _Listing:
    def __init__(
        self, system: str, resources: Resources, sandbox: Sandbox, inputs: dict[str, LockedInput]
    ) -> None:
        self._system, self._resources, self._sandbox = system, resources, sandbox
        self._inputs = inputs
        self._resume: list[str] = []
        self._avoided: list[str] = []
        self.lines: dict[str, str] = {}

    async def run(self) -> bool:
        """Returns whether it came to the end. If not, the next run avoids what ended this one."""
        settings = self._resources.settings
        with self._sandbox.jail(nix.limits(settings)) as jail:
            async with self._resources.inputs.lent(jail, [*self._inputs.values()]):
                nix.show_programs(jail)
                env = nix.environment(jail.tmp, settings, {"show-trace": "false"})
                env["GC_INITIAL_HEAP_SIZE"] = str(32 * MIB)
                process = await jail.spawn(
                    self._command(nix.store(jail.tmp)),
                    env,
                    stdin=DEVNULL,
                    stdout=DEVNULL,
                    stderr=PIPE,
                    limit=_LINE_SIZE,
                )
                try:
                    async with asyncio.timeout(settings.timeout_s):
                        step, error = await self._read(process, nix.store(jail.tmp))
                        status = await process.wait()
                except TimeoutError:
                    raise Refused("index", "that takes over `eval.timeout_s`") from None
                finally:
                    kill(process)
        if status and (not step or step in self._avoided):
            raise Refused("index", _cause(error))
        self._avoided.append(step)
        return status == 0

    async def _read(self, process: asyncio.subprocess.Process, store: str) -> tuple[str, str]:
        """Returns the last step, and whatever else Nix said at the end."""
        step = error = ""
        while process.stderr and (
            line := (await process.stderr.readline()).decode(errors="replace")
        ):
            kind, _, rest = line.removeprefix("trace: ").partition(" ")
            if kind == "option":
                rest = trace.with_plain_paths(rest.replace(store, ""), [], self._inputs)
                self.lines[json.loads(rest)["name"]] = rest
            elif kind == "step":
                step = rest.rstrip("\n")
            elif kind == "resume":
                self._resume = json.loads(rest)
            else:
                error = (error + line)[-4000:]
        return step, error

    def _command(self, store: str) -> list[str]:
        platform = "aarch64-darwin" if self._system == "darwin" else commands.HOST_SYSTEM
        supplied = list(overlay.SUPPLIES)
        stand_in = overlay.stand_in_module(Query(system=platform), NOBODY.clues, supplied)
        state = nix_literal(json.dumps({"resume": self._resume, "avoided": self._avoided}))
        lister = Path(__file__).with_name("options.nix").read_text(encoding="utf-8")
        expression = f"""let standIn = {stand_in}; unchecked = {UNCHECKED}; in
            ({lister}) (builtins.fromJSON {state}) {commands.driver("option_value")}
            ({_CONFIGURATIONS[self._system]})"""
        paths = (f"{name}={store}{nar.source_path(i.digest)}" for name, i in self._inputs.items())
        search_path = (word for path in paths for word in ("-I", path))
        return nix.command("eval", "--impure", "--read-only", "--expr", expression, *search_path)


def _cause(error: str) -> str:
    return without_middle(
        one_line(error.rpartition("error:")[2].partition("response body:")[0]), 200
    )
