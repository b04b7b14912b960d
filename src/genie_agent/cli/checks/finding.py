from dataclasses import dataclass
from typing import Literal

State = Literal["ok", "warn", "FAIL"]


@dataclass(frozen=True)
class Finding:
    state: State
    subject: str
    # For anything but `ok`, it ends with the remedy.
    detail: str
