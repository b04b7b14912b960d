"""The ids of people whom a relay speaks for, such as `@relay:example.org/ada`.

No server's name has a slash, so no account has such an id.
"""

import re

_UNFIT = re.compile(r"[^\w.|^-]+")
# Stands for every name where nobody vouches for the relay, or anyone could be many people.
ANYONE = "relayed"


def speaker_id(account: str, name: str) -> str:
    """The name is shown to models and to the owner, so it is cut down to one word."""
    return f"{account}/{_UNFIT.sub('_', name)[:32]}"


def account_of(sender: str) -> str:
    return sender.rpartition("/")[0] if is_relayed(sender) else sender


def name_of(speaker: str) -> str:
    return speaker.rpartition("/")[2]


def is_relayed(sender: str) -> bool:
    return "/" in sender.partition(":")[2]
