from genie_agent.core import rules
from genie_agent.llm.reasoning import without_reasoning
from genie_agent.root.access.caller import Caller, Outcome, ToolError
from genie_agent.root.policy.settings import Settings
from genie_agent.root.tools.tool import Tool
from genie_agent.wire.results import Draft


async def reply(caller: Caller, draft: Draft, *, settings: Settings) -> Outcome:
    gaps = [gap for gap in map(without_reasoning, draft.gaps) if gap]
    draft = draft.model_copy(update={"answer": without_reasoning(draft.answer), "gaps": gaps})
    size = len(draft.model_dump_json().encode()) if draft.answer else 0
    facts = rules.Completion(rules.Use(size, settings.config.limits.answer_size))
    verdict = caller.history.decide(rules.COMPLETION, facts)
    if not verdict.allowed:
        raise ToolError(verdict.reason)
    return Outcome("", draft=draft)


TOOL = Tool(
    "reply",
    "Send your answer. This ends your turn.",
    Draft,
    reply,
    progress="Replying",
    result_by="model",
    shown_to_experts=False,
    ends_turn=True,
)
