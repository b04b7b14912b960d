"""The configuration as a whole, and the rules that span its tables."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from genie_agent.config import locate
from genie_agent.config.budget import Budget, Skill
from genie_agent.config.community import BUNDLED_BANK, Bank, Matrix, Person, Room, is_roots_bank
from genie_agent.config.evaluation import Eval
from genie_agent.config.experts import Experts
from genie_agent.config.index import Index
from genie_agent.config.limits import Limits
from genie_agent.config.links import REMOTE_DAEMONS, Links
from genie_agent.config.models import Guard, Model, ServedModel, Tape, Tier1, for_guard
from genie_agent.config.outside import GitHub, Net, Web
from genie_agent.config.oversight import Doubter, Governor, Schedule, ScheduleName
from genie_agent.config.upkeep import Archive, Metrics
from genie_agent.config.values import (
    FilePath,
    Group,
    Mxid,
    Section,
    User,
    lower_case,
)
from genie_agent.core import blocks, relayed
from genie_agent.core.people import Profile
from genie_agent.core.trust import PUBLIC, TRUSTED

_LONGEST_RUNTIME_DIR = 80  # A socket's path holds 107 bytes.


class RedactorSettings(Section):
    secret_files: list[FilePath] = Field(default_factory=list)
    """Files whose every line is [redacted](redactor.md#your-own-secrets)."""


class Config(Section):
    state_dir: FilePath
    """The ledger, worktrees and keys. Default: `$XDG_STATE_HOME/genie-agent`."""
    runtime_dir: FilePath
    """Sockets; at most 80 bytes long. Each installation needs its own. Default:
    `$XDG_RUNTIME_DIR/genie-agent`, else `run` in `state_dir`."""
    owner_mxid: Mxid = "@owner:localhost"
    """The owner, who is trusted."""
    trusted_mxids: list[Mxid] = Field(default_factory=list)
    """Other trusted senders."""
    user: User | None = None
    """Root's account in a [system installation](linux.md). Setting it changes three defaults, to
    `/var/lib/genie-agent`, `/run/genie-agent` and `"required"`."""
    load_credential: bool = True
    """There, systemd hands each daemon its [credentials](linux.md#credentials)."""
    operator_group: Group | None = None
    """A group that may use the `genie` command, besides root's user and uid 0."""
    isolation: Annotated[Literal["auto", "required"], BeforeValidator(lower_case)] = "auto"
    """`"required"` refuses to run without a jail."""
    model: Model | None = None
    """Tier 1's model. Without this table, Genie serves the [embedded model](embedded-model.md)."""
    guard: Guard = Guard()
    """The [guards](security.md#guards), which judge text on its way in and out."""
    tape: Tape | None = None
    """Model calls, [recorded or replayed](scoring.md#tapes). Refused together with `[matrix]`."""
    tier1: Tier1 = Tier1()
    """Where the agent loop runs."""
    eval: Eval = Eval()
    """[Evaluation](evaluation.md) of flakes."""
    index: Index = Index()
    """The [index](search.md) of packages and options."""
    limits: Limits = Limits()
    """Passing a limit under `[limits]` or `[eval]` gives a message that names it. These are fixed:
    a frame on the wire holds 8 MiB, plus one worktree on the operator's socket; a model's reply
    1 MiB; a worker 256 MiB; a thread 32 attachments; a message 12 pasted files; a patch 32 files
    of 256 KiB; a sender 30 lines of context and 30 edits in each window."""
    redactor: RedactorSettings = RedactorSettings()
    """The [redactor](redactor.md)."""
    net: Net = Net()
    """Exceptions to the [address filter](web-and-github.md#addresses)."""
    budget: Budget = Budget.model_validate({})
    """What a turn may [spend](budgets.md)."""
    skills: dict[str, Skill] = Field(default_factory=dict)
    """Kinds of [sub-agent](budgets.md#sub-agents), besides the bundled `reader` and `evaluator`."""
    archive: Archive = Archive()
    """What becomes of [old threads](operation.md#old-threads)."""
    metrics: Metrics | None = None
    """With this table, root serves [Prometheus metrics](operation.md#health). It needs the
    `metrics` extra."""
    web: Web = Web()
    """[Searching and reading the web](web-and-github.md)."""
    github: GitHub = GitHub()
    """[Reading GitHub](web-and-github.md#reading-github), and proposing changes there."""
    matrix: Matrix | None = None
    """The bot's [account and rooms](matrix.md). Without this table, Genie answers only at the
    terminal."""
    experts: Experts = Experts()
    """[Experts](experts.md), who review hard questions."""
    links: Links = Links()
    """[Links](scaling.md#links) to a guard or a dispatcher on another host."""
    doubter: Doubter = Doubter()
    """The [doubter](oversight.md#the-doubter)."""
    governor: Governor = Governor()
    """The [governor](oversight.md#the-governor)."""
    schedules: dict[ScheduleName, Schedule] = Field(default_factory=dict)
    """[Jobs at set times](oversight.md#schedules)."""
    people: dict[str, Person] = Field(default_factory=dict)
    """A profile applies to all of a person's ids, and they share its rate limit."""
    notes: dict[str, Bank] = Field(default_factory=dict)
    """Your own banks of [notes](notes.md)."""

    _file: str | None = PrivateAttr(default=None)
    _blocks: tuple[str, ...] = PrivateAttr(default=())

    def model_post_init(self, context: Any) -> None:
        self._file = (context or {}).get("file")

    @model_validator(mode="before")
    @classmethod
    def _guard_inherits_model(cls, raw: dict[str, Any]) -> dict[str, Any]:
        model, guard = raw.get("model"), raw.get("guard", {})
        if not (isinstance(model, dict) and isinstance(guard, dict)):
            return raw
        own = guard.get("model", {})
        if not isinstance(own, dict):
            return raw
        return raw | {"guard": guard | {"model": for_guard(model, own)}}

    @field_validator("runtime_dir")
    @classmethod
    def _has_room_for_sockets(cls, folder: Path) -> Path:
        if len(bytes(folder)) > _LONGEST_RUNTIME_DIR:
            raise ValueError(f"choose a path of at most {_LONGEST_RUNTIME_DIR} bytes, for sockets")
        return folder

    @model_validator(mode="after")
    def _people_agree(self) -> Self:
        seen: set[str] = set()
        for name, person in self.people.items():
            if twice := seen.intersection(person.ids):
                raise ValueError(f"people.{name}.ids: {min(twice)} is in two profiles; keep one")
            seen.update(person.ids)
            if person.tier == PUBLIC and self._listed_as_trusted(person.ids):
                remedy = "remove the key, or the id from owner_mxid and trusted_mxids"
                raise ValueError(f"people.{name}.tier: this person is listed as trusted; {remedy}")
        return self

    @model_validator(mode="after")
    def _banks_exist(self) -> Self:
        if BUNDLED_BANK in self.notes:
            raise ValueError(f"notes.{BUNDLED_BANK}: that is the bundled bank; choose another name")
        if taken := next(filter(is_roots_bank, self.notes), None):
            raise ValueError(f"notes.{taken}: Genie keeps that bank itself; choose another name")
        for entry, room in self.matrix.room.items() if self.matrix else ():
            if unknown := {b for b in room.banks or () if not is_roots_bank(b)} - set(self.notes):
                raise ValueError(f"matrix.room.{entry}.banks: add a [notes.{min(unknown)}] table")
        return self

    @model_validator(mode="after")
    def _no_room_is_taped(self) -> Self:
        if self.tape and self.matrix:
            reason = "`!forget` could not take a room's text off a tape"
            raise ValueError(f"tape: {reason}; use a configuration without [matrix]")
        return self

    @model_validator(mode="after")
    def _this_host_has_its_share(self) -> Self:
        for name in self.links.by_name.keys() - {"guard", *self.experts.by_tier}:
            raise ValueError(f"links.{name}: add an [experts.{name}] table, on both hosts")
        if self.links.here == "guard" and self.guard.model is None:
            raise ValueError("guard.model: on a host of its own, the guard needs this table")
        for tier, expert in self.experts.by_tier.items():
            if f"dispatcher@{tier}" in self.daemons and expert.token_file is None:
                raise ValueError(f"experts.{tier}.token_file: this key is required; add it")
        held = {key for daemon in self.daemons for key in self.credentials_of(daemon)}
        for key in self.credential_files.keys() - held:
            raise ValueError(f"{key}: no daemon on this host uses it; remove it")
        return self

    def profile(self, sender: str) -> Profile:
        person = next((each for each in self.people.values() if sender in each.ids), None)
        person = person or Person.model_construct(ids=[sender])
        tier = TRUSTED if self._listed_as_trusted(person.ids) else person.tier or PUBLIC
        # On another network, anyone may take a name.
        if relayed.is_relayed(sender) or (self.matrix and self.matrix.is_bridged(sender)):
            tier = PUBLIC
        default_limit = None if tier == TRUSTED else self.limits.public_questions
        tools = None if person.tools is None else frozenset(person.tools)
        patterns = (*self.blocked_in_file, *self._blocks)
        matches = blocks.matching(patterns, person.ids, trusted=tier == TRUSTED)
        blocked = person.blocked or bool(matches)
        if relayed.is_relayed(sender):
            blocked = blocked or self.profile(relayed.account_of(sender)).blocked
        questions = person.questions or default_limit
        return Profile(tuple(person.ids), tier, questions, blocked, tools)

    @property
    def blocked_in_file(self) -> list[str]:
        return [id.lower() for each in self.people.values() if each.blocked for id in each.ids]

    def with_blocks(self, patterns: list[str]) -> Self:
        """A copy in which those of `genie block` hold too."""
        copy = self.model_copy()
        copy._blocks = tuple(patterns)
        return copy

    def admits(self, sender: str, entry: str | None) -> bool:
        """In the room with that entry in `matrix.rooms`, or with None in a direct chat."""
        profile = self.profile(sender)
        open_to_all = self.matrix is not None and self.matrix.admission_in(entry) == PUBLIC
        return not profile.blocked and (open_to_all or profile.tier == TRUSTED)

    def room(self, entry: str | None) -> Room:
        """The settings of the room with that entry in `matrix.rooms`."""
        return (self.matrix.room.get(entry or "") if self.matrix else None) or Room()

    @property
    def server_name(self) -> str:
        return self.matrix.user_id.partition(":")[2] if self.matrix else ""

    def _listed_as_trusted(self, ids: list[str]) -> bool:
        return not {self.owner_mxid, *self.trusted_mxids}.isdisjoint(ids)

    @property
    def file(self) -> str | None:
        return self._file

    @property
    def daemons(self) -> list[str]:
        """Those that run on this host, each after the ones that it needs."""
        if self.links.here != "root":
            return [REMOTE_DAEMONS[self.links.here]]
        local = [
            name for name in ("guard", *self.experts.by_tier) if name not in self.links.by_name
        ]
        return [
            *(REMOTE_DAEMONS[name] for name in local),
            "root",
            *(["matrix"] if self.matrix else []),
        ]

    def account(self, daemon: str) -> str | None:
        """The user that it runs as, in a system installation."""
        if self.user is None or daemon == "root":
            return self.user
        return f"{self.user}-{daemon.removeprefix('dispatcher@')}"

    def state_of(self, daemon: str) -> Path:
        """Where users differ, folders lie side by side, so that none can replace another's."""
        if daemon == "root":
            return self.state_dir
        name = daemon.replace("@", "-")
        return Path(f"{self.state_dir}-{name}") if self.user else self.state_dir / name

    def credentials_of(self, daemon: str) -> dict[str, Path]:
        """Those that it alone reads, and the secrets that every daemon redacts."""
        holders = {"guard.": "guard", "matrix.": "matrix", "redactor.": daemon}
        holders["links."] = REMOTE_DAEMONS.get(self.links.here, "root")
        holders |= {f"experts.{tier}.": f"dispatcher@{tier}" for tier in self.experts.by_tier}
        return {
            key: file
            for key, file in self.credential_files.items()
            if daemon == next((holders[x] for x in holders if key.startswith(x)), "root")
        }

    @property
    def root_socket(self) -> Path:
        return self.runtime_dir / locate.ROOT_SOCKET

    @property
    def guard_socket(self) -> Path:
        return self.runtime_dir / locate.GUARD_SOCKET

    @property
    def channel_socket(self) -> Path:
        """Root serves it to genie-matrix."""
        return self.runtime_dir / "channel.sock"

    @property
    def matrix_socket(self) -> Path:
        """genie-matrix serves it to root."""
        return self.runtime_dir / "matrix.sock"

    def dispatcher_socket(self, tier: str) -> Path:
        """That tier's dispatcher serves it to root."""
        return self.runtime_dir / f"dispatcher-{tier}.sock"

    def expert_socket(self, tier: str) -> Path:
        """Root serves it to that tier's dispatcher."""
        return self.runtime_dir / f"expert-{tier}.sock"

    @property
    def guard_timeout_s(self) -> float:
        # The embedded model reads a long post at tens of tokens a second.
        return self.guard.timeout_s or (60 if self.guard.model else 300)

    @property
    def models(self) -> dict[str, ServedModel]:
        """Every model that is set, by its table."""
        found: dict[str, ServedModel | None] = {}
        for key, model in (("model", self.model), ("guard.model", self.guard.model)):
            found |= {key: model, f"{key}.standby": model.standby if model else None}
        return {key: model for key, model in found.items() if model}

    @property
    def credential_files(self) -> dict[str, Path]:
        """Every file that holds a secret, by the key that names it."""
        files = {
            **{f"{key}.key_file": model.key_file for key, model in self.models.items()},
            "archive.s3.key_file": self.archive.s3 and self.archive.s3.key_file,
            "eval.kubernetes.token_file": self.eval.kubernetes and self.eval.kubernetes.token_file,
            "matrix.token_file": self.matrix and self.matrix.token_file,
            "github.read_token_file": self.github.read_token_file,
            "github.broker_token_file": self.github.broker_token_file,
        }
        files |= {
            f"experts.{tier}.token_file": e.token_file for tier, e in self.experts.by_tier.items()
        }
        files |= {
            f"eval.builders[{i}].key_file": b.key_file for i, b in enumerate(self.eval.builders)
        }
        files |= {f"links.{name}.key_file": x.key_file for name, x in self.links.by_name.items()}
        listed = enumerate(self.redactor.secret_files)
        files |= {f"redactor.secret_files[{index}]": file for index, file in listed}
        return {key: file for key, file in files.items() if file}
