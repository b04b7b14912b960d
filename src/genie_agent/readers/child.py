"""The child's side of a reading: one call comes in, and its result goes out.

Only the call is pickled. The daemon must not unpickle what a child has written.
"""

import json
import os
import pickle
import sys
from collections.abc import Callable

from genie_agent.core.errors import Refused

# The first byte of the output says what follows.
BYTES, JSON, REFUSAL = b"b", b"j", b"r"
OUT_OF_MEMORY = 12


def main() -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's print must not get into the result.
    try:
        output.writelines(_call(*pickle.load(sys.stdin.buffer)))
        output.flush()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    os._exit(0)  # Taking the interpreter down in order would only cost time.


def _call(reader: Callable[..., object], arguments: list[object]) -> tuple[bytes, bytes]:
    try:
        result = reader(*arguments)
    except Refused as refusal:
        return REFUSAL, json.dumps([refusal.code, str(refusal)]).encode()
    return (BYTES, result) if isinstance(result, bytes) else (JSON, json.dumps(result).encode())
