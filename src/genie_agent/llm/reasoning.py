"""Removes a model's reasoning from its output."""

import re

_NAMES = r"think|thinking|thought|reasoning"
_OPENING = rf"<(?:{_NAMES})>|\[THINK\]|<\|channel\|>analysis|<\|channel>"
_CLOSING = rf"</(?:{_NAMES})>|\[/THINK\]|<\|channel\|>final<\|message\|>|<channel\|>"
_TAG = re.compile(rf"(?i)(?=[<\[])(?:({_OPENING})|{_CLOSING})")
# A tag alone in a code span is being talked about.
_QUOTED = re.compile(rf"(?i)`<(?=/?(?:{_NAMES})>`)")


def without_reasoning(text: str) -> str:
    """In one pass over the tags."""
    text = _QUOTED.sub("`<\u2060", text)
    kept: list[str] = []
    start = 0
    opened: list[re.Match[str]] = []
    for tag in _TAG.finditer(text):
        if tag[1]:
            opened.append(tag)
        else:
            if opened:
                kept.append(text[start : opened[0].start()])
            else:  # Some templates open the tag in the prompt.
                kept.clear()
            start, opened = tag.end(), []
    before, end = "".join(kept), len(text)
    # A reply that is cut off never closes its tag.
    if opened and not (before + text[start : opened[0].start()]).strip():
        return ""
    end = next((tag.start() for tag in opened if tag[1].lower().startswith("<think")), end)
    return (before + text[start:end]).replace("`<\u2060", "`<").strip()
