from pydantic import Field

from genie_agent.core.options import Lookup, Option
from genie_agent.core.redactor import Redactor
from genie_agent.readers.paging import one_page
from genie_agent.readers.runner import Readers
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.access.evaluations import Evaluations
from genie_agent.root.access.files import Files
from genie_agent.root.access.options import OwnOptions, subject_of
from genie_agent.root.evaluation.commands import attribute_path, dotted
from genie_agent.root.evaluation.query import Query
from genie_agent.root.policy.settings import Settings
from genie_agent.root.tools.tool import InTree, Tool

_FOOTER_SIZE = 100


class Arguments(InTree):
    option: str = Field(max_length=300)
    configuration: str = Field("", max_length=300)
    page: int = 1


async def options(
    caller: Caller,
    arguments: Arguments,
    *,
    files: Files,
    evaluations: Evaluations,
    own_options: OwnOptions,
    settings: Settings,
    readers: Readers,
    redactor: Redactor,
) -> Outcome:
    tree, subject = files.tree(caller, arguments.tree), subject_of(caller)
    if subject and subject[0] == tree and not (arguments.configuration or tree.changed):
        evidence = subject[1]
    else:
        query = Query(arguments.configuration.removeprefix(".#"), stub_secrets=True)
        evidence = await evaluations.evaluate(caller, tree, query)
    name = arguments.option.strip().removeprefix("config.").removeprefix("options.")
    path = tuple(attribute_path(name))
    (found,) = await own_options.look_up(caller, tree, evidence, [path], advice=True)
    text, size = _describe(found), settings.config.limits.tool_output_size - _FOOTER_SIZE
    pages = 1
    if len(text.encode()) > size:
        text, pages = await readers.run(
            one_page, text, redactor, size, arguments.page, doing="Reading the options"
        )
    if not 1 <= arguments.page <= pages:
        raise ToolError(f"The last page is {pages}.")
    return Outcome(text + (f"\n[page {arguments.page} of {pages}]" if pages > 1 else ""))


def _describe(found: Lookup) -> str:
    name, lines = dotted(list(found.path)), []
    if found.kind == "missing":
        lines.append(f"{name} does not exist.")
        if nearest := found.nearest():
            lines.append(f"Nearest: {', '.join(dotted(list(path)) for path in nearest)}")
        if found.names:
            lines += [f"{dotted(list(found.path[: found.known])) or 'The top'} has:", *found.names]
    elif found.option and found.kind == "value":
        lines.append(f"{name} is not declared, but is part of this option's free-form value:")
    if found.option and (found.kind in ("option", "value") or not found.names + found.members):
        lines += _facts(found.option)
    if found.members:
        lines += [f"{name or 'The top'} has:", *found.members]
    if found.partial:
        lines.insert(0, "Some of the asker's files cannot be read, so their options are left out.")
    return "\n".join(lines) or f"{name} exists."


def _facts(option: Option) -> list[str]:
    name = dotted(list(option.path))
    if option.removed:
        return [f"{name} has been removed. {option.advice}".strip()]
    if option.renamed_to:
        return [
            f"{name} is another name, usually an old one, for {dotted(list(option.renamed_to))}."
        ]
    if option.superseded:
        return [f"{name} has given way to an option of another type, which its warning names."]
    facts = {
        "Type": option.type + " (read-only)" * option.read_only,
        "Default": option.default,
        "Example": option.example,
        "Declared in": ", ".join(option.declared_in),
        "Description": option.description,
    }
    return [name, *(f"{label}: {fact}" for label, fact in facts.items() if fact)]


TOOL = Tool(
    "options",
    "Look up the asker's options.",
    Arguments,
    options,
    progress="Looking up an option",
    needs_jail=True,
    changes_nothing=True,
    for_experts=True,
)
