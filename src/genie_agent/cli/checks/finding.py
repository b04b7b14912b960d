from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "warn", "FAIL"]
    subject: str
    # For anything but `ok`, it ends with the remedy.
    detail: str
