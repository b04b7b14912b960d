"""Tells thanks from a message that says or asks anything more."""

import re

_THANKS = re.compile(r"\b(?:thanks?|thx|thanx|ty|tysm|cheers|danke|merci|gracias)\b|[🙏❤]")
_WITH_IT = """
a again all amazing and awesome big bot brilliant cool did done excellent fixed for genie got great
help helped helps it its job lot lots many mate much nice now oh ok okay perfect really s so solved
that thats the this ton trick u very was worked working works wow yes you your
"""
_LONGEST = 100


def is_thanks(text: str) -> bool:
    rest, count = _THANKS.subn(" ", text[:_LONGEST].lower())
    is_all = len(text) <= _LONGEST and set(re.findall(r"\w+", rest)) <= set(_WITH_IT.split())
    return bool(count) and is_all and not any(sign in text for sign in "?`👎")
