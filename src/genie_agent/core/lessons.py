"""The fixed lessons that failures count towards. No model or asker can word one."""

from collections.abc import Mapping

# A lesson is carried once this many failures have counted towards it.
THRESHOLD = 3

# Each with the fact that it is drawn from. The first that applies takes the count.
LESSONS = {
    "private": ("guard-out blocked a draft", "Leave private facts and credentials out of a reply."),
    "allowlist": ("a part used a tool outside its skill", "As a part, use only the tools offered."),
    "support": ("the verifier rejected a draft", "Claim only what the sources you cite say."),
    "quotes": ("a quote was not in its source", "Copy quotes exactly, and name their real source."),
    "patch": ("a patch was not verified", "Repair the failing code itself, and evaluate again."),
    "loop": ("a tool call was repeated", "Never repeat a tool call; its result will not change."),
    "budget": ("the budget ran out", "Reply as soon as you know enough."),
    "split": ("a split was refused", "Work alone unless the files cannot fit your context."),
    "arguments": ("tool calls failed", "Check a tool's arguments, and list files before reading."),
    "reply": ("no usable draft came", "End by calling `reply` with all of its arguments."),
}


def carried(counts: Mapping[str, int]) -> list[str]:
    """In a fixed order, so that the prompt changes only when a lesson is added."""
    return [words for name, (_, words) in LESSONS.items() if counts.get(name, 0) >= THRESHOLD]
