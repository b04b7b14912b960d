"""Blocking and unblocking, from the terminal and from a room."""

from genie_agent.core import blocks
from genie_agent.core.errors import Refused
from genie_agent.core.text import code_span
from genie_agent.core.trust import TRUSTED
from genie_agent.root.ledger import events
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.policy.settings import BLOCKS_THREAD, Settings, read_blocks
from genie_agent.root.posts.owner import own_thread
from genie_agent.wire.operator import Block, BlockList, ListBlocks, Unblock


async def list_blocks(settings: Settings, ledger: Ledger, _request: ListBlocks) -> BlockList:
    return BlockList(patterns=read_blocks(ledger), configured=settings.config.blocked_in_file)


async def block(settings: Settings, ledger: Ledger, request: Block) -> BlockList:
    _block(settings, ledger, _pattern(request.pattern), settings.config.owner_mxid)
    return await list_blocks(settings, ledger, ListBlocks())


async def unblock(settings: Settings, ledger: Ledger, request: Unblock) -> BlockList:
    pattern, config = _pattern(request.pattern), settings.config
    if pattern in read_blocks(ledger):
        with ledger.transaction(durable=True):
            ledger.append(BLOCKS_THREAD, None, events.Unblocked(pattern, config.owner_mxid))
    left = await list_blocks(settings, ledger, ListBlocks())
    profile = config.profile(pattern)
    remedies = dict.fromkeys(left.patterns, "Unblock that too")
    remedies |= dict.fromkeys(left.configured, "Remove it from [people], and run `genie reload`")
    for other in blocks.matching(remedies, profile.ids, trusted=profile.tier == TRUSTED):
        raise Refused("still_blocked", f"{pattern} is still blocked by {other}. {remedies[other]}.")
    return left


def block_in_thread(settings: Settings, history: History, sender: str, words: str) -> str:
    """The effect of `!block`. Without words it means the thread's asker."""
    if not (words or history.thread.asked):
        return "Use `!block` in the thread of the person whom you mean, or give their id after it."
    try:
        pattern = _pattern(words.split()[0].strip("`") if words else history.thread.asker)
        if not words and blocks.is_glob(pattern):
            raise Refused("invalid", "the asker's id reads as a glob; give one after `!block`")
        config = settings.config
        trusted = [*config.trusted_mxids]
        trusted += [id for each in config.people.values() for id in each.ids]
        if any(id.lower() == pattern and config.profile(id).tier == TRUSTED for id in trusted):
            raise Refused("invalid", "only `genie block` can block a trusted person")
        _block(settings, history.ledger, pattern, sender)
    except Refused as refusal:
        return f"Nobody was blocked: {refusal}."
    return f"I now ignore {code_span(pattern)}. My owner can undo that with `genie unblock`."


def _pattern(text: str) -> str:
    try:
        return blocks.read_pattern(text)
    except ValueError as error:
        raise Refused("invalid", str(error)) from None


def _block(settings: Settings, ledger: Ledger, pattern: str, by: str) -> None:
    config = settings.config
    if blocks.matching([pattern], config.profile(config.owner_mxid).ids, trusted=True):
        raise Refused("invalid", "the owner cannot be blocked")
    if pattern in read_blocks(ledger):
        return
    with ledger.transaction(durable=True):
        own_thread(ledger, BLOCKS_THREAD, config.owner_mxid).record(events.Blocked(pattern, by))
        config = config.with_blocks([pattern])
        for thread in ledger.views.pending_by_thread():
            for turn in ledger.views.pending(thread):
                if config.profile(ledger.at(turn, events.Arrival).event.sender).blocked:
                    ledger.append(thread, turn, events.TurnCancelled())
