"""Evaluates one attribute of a worktree."""

import asyncio
import json
import platform
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from genie_agent.config.schema import Eval
from genie_agent.core import text
from genie_agent.core.redactor import Redactor
from genie_agent.core.slots import FairSlots
from genie_agent.root.evaluation import diagnosis, nar, nix, outputs, trace
from genie_agent.root.trees import Tree
from genie_agent.sandbox import capture
from genie_agent.sandbox.capture import Finished
from genie_agent.sandbox.host import Sandbox
from genie_agent.wire.post import EvalEvidence
from genie_agent.wire.results import EvalResult

_HERE = Path(__file__).parent
_FORCE = (_HERE / "force.nix").read_text(encoding="utf-8")
_ALIAS = "flake:asked-about"
_STDOUT_SIZE = 2000
_OUTPUTS_SHOWN = 12


class Evaluator:
    def __init__(self, sandbox: Sandbox, settings: Eval, redactor: Redactor) -> None:
        self._sandbox = sandbox
        self._settings = settings
        self._redactor = redactor
        self.slots = FairSlots(settings.max_concurrent)

    async def evaluate(
        self, tree: Tree, path: Path, attribute: str, question: str = ""
    ) -> EvalEvidence:
        """Without an attribute, takes the output that fits `question` best. Hold a slot."""
        digest = asyncio.ensure_future(asyncio.to_thread(nar.nar_digest, path))
        remarks: list[str] = []
        if not attribute:
            finished = await self._run(tree, path, None)
            if paths := _listed(finished):
                attribute = outputs.dotted(outputs.most_likely(paths, question))
                remarks += _about_choice(paths, attribute)
        if attribute:
            finished = await self._run(tree, path, attribute)
        source = nar.source_path(await digest)
        result = EvalResult(
            exit=finished.exit,
            stdout_tail=text.tail(self._clean(finished.stdout).strip(), _STDOUT_SIZE),
            stderr_tail=trace.shorten(self._clean(finished.stderr), source),
            limit_hit=diagnosis.limit_hit(finished),
        )
        return EvalEvidence(
            flake=tree.name,
            attribute=attribute,
            revision=tree.described_revision,
            result=result,
            remarks=remarks + diagnosis.remarks(result, tree, source, self._settings),
        )

    async def _run(self, tree: Tree, path: Path, attribute: str | None) -> Finished:
        """Evaluates the attribute, or with None lists the outputs."""
        with self._sandbox.cell(nix.limits(self._settings)) as cell:
            # Nix 2.8 takes `dir` on no path URL, so the folder goes by an alias.
            flake = _ALIAS + (f"?dir={quote(tree.subfolder)}" if tree.subfolder else "")
            command = [str(nix.program()), "eval", "--offline", "--json", "--no-write-lock-file"]
            command += ["--override-flake", _ALIAS, _reference(tree, cell.expose(path, "/src"))]
            if attribute is None:
                lister = cell.expose(_HERE / "lister", "/lister")
                command += [f"path:{quote(lister)}#list", "--override-input", "subject", flake]
                command += ["--apply", f'list: list "{platform.machine()}-linux"', "--quiet"]
            else:
                command += [f"{flake}#{quote(attribute, safe='')}", "--apply", _FORCE]
            env = nix.environment(cell.tmp, self._settings)
            finished = await capture.run(cell, command, env, self._settings.timeout_s)
        # The asker knows neither the throwaway store's prefix nor the jail's name for the flake.
        stderr = finished.stderr.replace(f"{nix.store(cell.tmp)}/nix/", "/nix/")
        return replace(finished, stderr=stderr.replace(f"'{flake}'", f"'{tree.name}'"))

    def _clean(self, output: str) -> str:
        return self._redactor.redact(text.printable(output))


def _reference(tree: Tree, folder: str) -> str:
    # Nix gives `self.rev` to a clean checkout only.
    clean = tree.revision and len(tree.revision) == 40 and not tree.dirty
    return f"path:{quote(folder)}" + (f"?rev={tree.revision}" if clean else "")


def _listed(finished: Finished) -> list[list[str]]:
    try:
        paths: list[list[str]] = json.loads(finished.stdout)
    except ValueError:  # It failed, or its list was cut.
        return []
    return paths


def _about_choice(paths: list[list[str]], chosen: str) -> list[str]:
    others = [name for name in map(outputs.dotted, paths) if name != chosen]
    if not others:
        return []
    shown = ", ".join(text.code_span(name[:100]) for name in others[:_OUTPUTS_SHOWN])
    more = f" and {len(others) - _OUTPUTS_SHOWN} more" if len(others) > _OUTPUTS_SHOWN else ""
    return [f"No attribute was named, so Genie chose this one. The flake also has {shown}{more}."]
