import json
from typing import Any

from pydantic import Field

from genie_agent.core.text import code_block, code_span
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.evaluations import Evaluations, NeedsApproval
from genie_agent.root.access.files import Files
from genie_agent.root.evaluation.query import Query
from genie_agent.root.policy.approvals import Approvals
from genie_agent.root.posts.evidence import describe_evaluation
from genie_agent.root.tools.tool import InTree, Tool
from genie_agent.root.worktrees.trees import Tree
from genie_agent.wire.post import EvalEvidence


class Arguments(InTree):
    attribute: str = Field("", max_length=512, description="Default: the likeliest")
    apply: str = Field("", max_length=4000, description="A Nix function")
    expression: str = Field("", max_length=16000, description="Nix code, instead")
    check: bool = Field(False, description="flake check, instead")
    stub_secrets: bool = Field(False, description="For agenix and sops")
    file: str = Field("", max_length=500, description="A file, instead")
    update: str = Field("", max_length=100, description="An input to update first")
    trusted: bool = Field(False, description="Allow import-from-derivation")


async def evaluate(
    caller: Caller,
    arguments: Arguments,
    *,
    files: Files,
    evaluations: Evaluations,
    approvals: Approvals,
) -> Outcome:
    if "\0" in arguments.apply + arguments.attribute:
        raise ToolError("That is not valid Nix.")
    attribute = arguments.attribute.strip().removeprefix(".#").removeprefix("#")
    query = Query(attribute, **arguments.model_dump(exclude={"tree", "attribute"}))
    if query.expression and not caller.trees():
        tree = await files.empty_tree(
            caller,
        )
    else:
        tree = files.tree(caller, arguments.tree)
    try:
        return _outcome(await evaluations.evaluate(caller, tree, query))
    except NeedsApproval:
        return await _ask(caller, tree, query, files, approvals)


async def _ask(
    caller: Caller, tree: Tree, query: Query, files: Files, approvals: Approvals
) -> Outcome:
    if caller.sub_agent:
        raise ToolError("Only the lead can ask for approval.")
    if tree not in caller.history.trees().values():
        raise ToolError("Approval can be asked only for the asker's files, without your edits.")
    exact = {name: value for name, value in vars(query).items() if value}
    exact |= {"flake": tree.url or tree.name, "revision": tree.described_revision}
    heading = (
        f"May I evaluate {code_span(tree.name)} once with import-from-derivation? "
        "That runs its code on the remote builders."
    )
    details = [code_block(json.dumps(exact, indent=2, ensure_ascii=False), "json")]
    if patch := await files.patch(caller, tree):
        details.append(code_block(patch, "diff"))
    action = {"tree": tree.name, "folder": tree.folder, "query": vars(query)}
    return Outcome(
        await approvals.request(caller.history, "eval", action, heading, "\n\n".join(details))
    )


async def evaluate_approved(
    caller: Caller, action: dict[str, Any], *, files: Files, evaluations: Evaluations
) -> Outcome:
    tree = files.tree(caller, action["tree"])
    if tree.folder != action["folder"]:
        raise ToolError("The files have changed since approval was requested, so it is void.")
    return _outcome(
        await evaluations.evaluate(caller, tree, Query(**action["query"]), approved=True)
    )


def _outcome(evidence: EvalEvidence) -> Outcome:
    return Outcome(describe_evaluation(evidence), [evidence])


TOOL = Tool(
    "eval",
    "Evaluate with Nix. Nothing is built.",
    Arguments,
    evaluate,
    progress="Evaluating the flake",
    needs_jail=True,
    on_approval=evaluate_approved,
    changes_nothing=True,
    for_experts=True,
)
