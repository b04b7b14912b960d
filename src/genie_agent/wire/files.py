"""Files as they travel between processes, which share no folders."""

from typing import Annotated, BinaryIO, Literal

from pydantic import Field, PrivateAttr

from genie_agent.wire.envelope import Name, Shape


class File(Shape):
    path: Annotated[str, Field(min_length=1, max_length=1024)]
    type: Literal["regular", "executable", "symlink"] = "regular"
    base64: str = Field(description="The contents, or a symlink's target")


class Snapshot(Shape):
    """Local code as Nix would see it."""

    name: Name
    files: list[File] = Field(description="Or empty, with that list attached to the request")
    subfolder: str = Field(default="", description="Where flake.nix is, in a larger checkout")
    entry: Annotated[str, Field(max_length=1024)] = Field(
        default="", description="The file that was named, from the top"
    )
    revision: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")] | None = None
    dirty: bool = False
    untracked: list[Name] = Field(default_factory=list, max_length=1000)
    ignored: list[Name] = Field(
        default_factory=list, max_length=1000, description="Those of the untracked that git ignores"
    )
    _attached: BinaryIO | None = PrivateAttr()

    def model_post_init(self, context: BinaryIO | None) -> None:
        self._attached = context

    @property
    def attached(self) -> BinaryIO | None:
        return self._attached


class Flake(Shape):
    source: Snapshot | Name = Field(description="Its files, or a public repository")
    attribute: Annotated[str, Field(max_length=512)] = ""
