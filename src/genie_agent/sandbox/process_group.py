"""Starts programs whose whole process group ends with this process, however and whenever it dies.

Bubblewrap's `--die-with-parent` is armed in steps after the fork. A death between two of them
leaves the jail running, or its first process waiting for ever to be told to go on.
"""

import asyncio
import os
from pathlib import Path
from typing import Any

from genie_agent.sandbox.system import require_program

# The kernel sends this shell SIGCONT when its parent dies. Unlike SIGTERM, that gets through
# even if the jail has stopped the group. The check covers a death before the trap was set.
# A background command's input would be /dev/null, so it goes by a spare descriptor.
_SCRIPT = """\
trap 'kill -KILL 0' CONT
read -r _ _ _ parent _ </proc/self/stat && [ "$parent" = "$0" ] || exit 126
exec {spare}<&0
"$@" <&{spare} {spare}<&- &
wait $! 2>/dev/null"""


async def start(*command: str | Path, **options: Any) -> asyncio.subprocess.Process:
    """Takes the options of `create_subprocess_exec`."""
    spare = min(set(range(3, 10)).difference(options.get("pass_fds", ())))
    return await asyncio.create_subprocess_exec(
        *(require_program("prlimit").with_name("setpriv"), "--pdeathsig", "CONT"),
        *("/bin/sh", "-c", _SCRIPT.format(spare=spare), str(os.getpid())),
        *command,
        start_new_session=True,
        **options,
    )
