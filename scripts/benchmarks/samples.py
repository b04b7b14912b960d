"""Inputs that nobody wrote for Genie: real questions, and prose that is on every machine."""

from pathlib import Path
from pydoc_data.topics import topics

_QUESTIONS = Path(__file__).parents[2] / "tests/notes/questions-held-out.tsv"
_FLAKE = """{
  outputs = { self }: {
    a = { b = 1; }.absent;
    nixosConfigurations.x = {
      config = { };
      options.port = {
        _type = "option";
        default = 80;
        files = [ ./flake.nix ];
        type = { description = "integer"; getSubOptions = _: { }; };
      };
    };
  };
}
"""


def questions():
    return [line.split("\t")[1] for line in _QUESTIONS.read_text().splitlines()]


def prose(size):
    text = "\n\n".join(topics.values())
    return (text * (size // len(text) + 1))[:size]


def small_flake():
    return {"flake.nix": _FLAKE, "text.txt": prose(2000)}
