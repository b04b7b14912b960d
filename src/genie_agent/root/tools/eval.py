from pydantic import Field

from genie_agent.root.evidence import describe_evaluation
from genie_agent.root.toolkit import InTree, Outcome, Tool, ToolContext


class Arguments(InTree):
    attribute: str = Field("", max_length=512, description="Empty picks the likeliest output")


async def evaluate(context: ToolContext, arguments: Arguments) -> Outcome:
    parts, history = context.parts, context.history
    async with parts.evaluator.slots.hold(history.thread.asker):
        tree = context.tree(arguments.tree)
        path = parts.trees.path(history.thread_id, tree)
        attribute = arguments.attribute.strip().removeprefix(".#").removeprefix("#")
        evidence = await parts.evaluator.evaluate(tree, path, attribute, history.question())
    return Outcome(describe_evaluation(evidence), [evidence])


TOOL = Tool(
    "eval",
    "Evaluate one attribute of the asker's flake with Nix: pure, jailed, nothing is built.",
    Arguments,
    evaluate,
    progress="Evaluating the flake",
    needs_jail=True,
)
