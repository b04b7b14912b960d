"""Readers that misbehave in one way each."""

import os

from genie_agent.core.errors import Refused


def echo(value):
    print("noise")
    return value


def with_libraries(text):
    import markdown_it
    import nh3

    return nh3.clean(markdown_it.MarkdownIt().render(text))


def spin(folder):
    with open(f"{folder}/beats", "wb", buffering=0) as beats:
        while True:
            sum(range(10_000))
            beats.write(b".")


def allocate(size):
    return b"x" * size


def refuse():
    raise Refused("odd", "That is odd.")


def crash(text):
    raise ValueError(text)


def look(folder, other):
    return [os.listdir(folder), os.access(folder, os.W_OK), os.path.exists(other)]
