from pydantic import Field

from genie_agent.core.lockfile import nix_literal
from genie_agent.root.access.caller import Caller, Outcome
from genie_agent.root.access.evaluations import Evaluations
from genie_agent.root.access.files import Files
from genie_agent.root.evaluation.commands import attribute_path, driver
from genie_agent.root.evaluation.query import Query
from genie_agent.root.tools.tool import InTree, Tool

_LOOK_UP = driver("option")


class Arguments(InTree):
    option: str = Field(max_length=300, description="Such as services.nginx.enable")
    configuration: str = Field("", max_length=300, description="Such as nixosConfigurations.x")


async def options(
    caller: Caller, arguments: Arguments, *, files: Files, evaluations: Evaluations
) -> Outcome:
    names = attribute_path(arguments.option)
    apply = f"({_LOOK_UP}) [ {' '.join(map(nix_literal, names))} ]"
    query = Query(arguments.configuration, apply=apply, stub_secrets=True)
    result = (await evaluations.evaluate(caller, files.tree(caller, arguments.tree), query)).result
    return Outcome(result.stderr_tail if result.exit else result.stdout_tail)


TOOL = Tool(
    "options",
    "An option's type, default, description and defining files, in the asker's configuration.",
    Arguments,
    options,
    progress="Looking up an option",
    needs_jail=True,
    changes_nothing=True,
)
