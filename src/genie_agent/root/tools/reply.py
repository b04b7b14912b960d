from genie_agent.core import rules
from genie_agent.llm.reasoning import without_reasoning
from genie_agent.root.toolkit import Outcome, Tool, ToolContext, ToolError
from genie_agent.wire.results import Draft


async def reply(context: ToolContext, draft: Draft) -> Outcome:
    gaps = [gap for gap in map(without_reasoning, draft.gaps) if gap]
    draft = draft.model_copy(update={"answer": without_reasoning(draft.answer), "gaps": gaps})
    size = len(draft.model_dump_json().encode()) if draft.answer else 0
    facts = rules.Completion(rules.Use(size, context.parts.config.limits.answer_size))
    verdict = context.history.decide(rules.COMPLETION, facts)
    if not verdict.allowed:
        raise ToolError(verdict.reason)
    return Outcome("", draft=draft)


TOOL = Tool("reply", "Send your answer. This ends your turn.", Draft, reply, progress="Replying")
