"""The text in a screenshot, as tesseract reads it."""

import asyncio
import re
import subprocess
from pathlib import Path

from genie_agent.core.errors import Refused

# Tesseract takes any other input for a list of files and addresses to read.
_IMAGE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|(?s:RIFF....WEBP)")


def is_image(data: bytes) -> bool:
    return bool(_IMAGE.match(data))


async def language_folder(tesseract: Path) -> Path:
    """Where its models lie, which only it knows."""
    process = await asyncio.create_subprocess_exec(
        tesseract, "--list-langs", env={}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    found = re.match(rb'[^"]*"(/[^"]*)"', (await process.communicate())[0])
    if not found:
        raise Refused("unavailable", "tesseract does not say where its models are.")
    return Path(found[1].decode())


def read(tesseract: str, english: str, image: bytes) -> bytes:
    Path("eng.traineddata").symlink_to(english)
    # As one block with its spaces, since a terminal's or editor's lines are not columns.
    options = ["--tessdata-dir", ".", "--psm", "6", "-c", "preserve_interword_spaces=1"]
    command, env = [tesseract, "stdin", "stdout", *options], {"OMP_THREAD_LIMIT": "1"}
    return subprocess.run(command, input=image, env=env, capture_output=True, check=True).stdout
