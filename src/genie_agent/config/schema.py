"""Every setting, with its default. docs/configuration.md explains them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from genie_agent.config import locate
from genie_agent.config.budget import Budget, Skill
from genie_agent.config.community import BUNDLED_BANK, Bank, Matrix, Person, is_roots_bank
from genie_agent.config.experts import Experts
from genie_agent.config.kubernetes import Kubernetes
from genie_agent.config.links import REMOTE_DAEMONS, Links
from genie_agent.config.outside import GitHub, Net, Web
from genie_agent.config.oversight import Doubter, Governor, Schedule, ScheduleName
from genie_agent.config.upkeep import Archive, Metrics
from genie_agent.config.values import (
    GIB,
    KIB,
    MIB,
    Count,
    FilePath,
    Group,
    Mxid,
    Seconds,
    Section,
    Size,
    Url,
    User,
    lower_case,
)
from genie_agent.core.people import Profile
from genie_agent.core.trust import PUBLIC, TRUSTED

_FORGES_AND_CHANNELS = [
    *("github.com", "*.github.com", "*.githubusercontent.com", "gitlab.com", "codeberg.org"),
    *("git.sr.ht", "nixos.org", "*.nixos.org"),
]
_LONGEST_RUNTIME_DIR = 80  # A socket's path holds 107 bytes.


class Model(Section):
    base_url: Url
    id: Annotated[str, Field(min_length=1)]
    key_file: FilePath | None = None
    max_concurrent: Count = 4
    context_tokens: Annotated[int, Field(ge=4096)] = 16384
    timeout_s: Seconds = 300


class Tape(Section):
    mode: Annotated[Literal["record", "replay"], BeforeValidator(lower_case)]
    folder: FilePath


class Guard(Section):
    model: Model | None = None
    timeout_s: Seconds | None = None


class Builder(Section):
    host: Annotated[str, Field(pattern=r"^\w[\w.@:-]*$")]
    port: Annotated[int, Field(gt=0, lt=65536)] = 22
    key_file: FilePath
    known_hosts: FilePath | None = None
    systems: list[Annotated[str, Field(pattern=r"^[\w-]+$")]] = Field(default=["x86_64-linux"])


class Eval(Section):
    backend: Annotated[Literal["local", "kubernetes"], BeforeValidator(lower_case)] = "local"
    timeout_s: Seconds = 120
    memory_max: Annotated[Size, Field(ge=64 * MIB)] = 4 * GIB
    disk_max: Annotated[Size, Field(ge=16 * MIB)] = 2 * GIB
    processes_max: Annotated[int, Field(ge=32)] = 256
    max_concurrent: Count = 4
    fetch_timeout_s: Seconds = 300
    fetch_hosts: list[Annotated[str, BeforeValidator(lower_case)]] = _FORGES_AND_CHANNELS
    input_cache_size: Size = 10 * GIB
    builders: list[Builder] = Field(default_factory=list)
    kubernetes: Kubernetes | None = None

    @model_validator(mode="after")
    def _cluster_is_named(self) -> Self:
        if self.backend == "kubernetes" and self.kubernetes is None:
            raise ValueError('the backend "kubernetes" needs an [eval.kubernetes] table; add one')
        return self


class Executor(Section):
    start: Annotated[list[str], Field(min_length=1)]
    stop: Annotated[list[str], Field(min_length=1)]


class Tier1(Section):
    executor: Executor | None = None


class Limits(Section):
    message_size: Annotated[Size, Field(le=512 * KIB)] = 64 * KIB
    attachment_size: Annotated[Size, Field(le=4 * MIB)] = MIB
    public_questions: Count = 10
    question_window_s: Seconds = 600
    thread_questions: Count = 50
    context_lines: Annotated[Count, Field(le=500)] = 200
    approval_wait_s: Seconds = 24 * 3600
    human_wait_s: Seconds = 72 * 3600
    answer_size: Annotated[Size, Field(le=512 * KIB)] = 32 * KIB
    tool_output_size: Annotated[Size, Field(ge=KIB, le=128 * KIB)] = 8 * KIB
    worktree_size: Size = 64 * MIB
    worktree_files: Count = 20_000
    worktrees: Count = 4
    mirror_size: Size = 256 * MIB
    mirror_cache_size: Size = 4 * GIB
    queued_messages: Count = 8
    active_threads: Count = 256
    tool_calls: Count = 24
    worker_idle_s: Seconds = 120

    def worktree_excess(self, files: int, size: int) -> str | None:
        if files > self.worktree_files:
            return f"has over {self.worktree_files:,} files (`limits.worktree_files`)"
        if size > self.worktree_size:
            return f"has over {self.worktree_size:,} bytes (`limits.worktree_size`)"
        return None


class RedactorSettings(Section):
    secret_files: list[FilePath] = Field(default_factory=list)


class Config(Section):
    state_dir: FilePath
    runtime_dir: FilePath
    owner_mxid: Mxid = "@owner:localhost"
    trusted_mxids: list[Mxid] = Field(default_factory=list)
    user: User | None = None
    load_credential: bool = True
    operator_group: Group | None = None
    isolation: Annotated[Literal["auto", "required"], BeforeValidator(lower_case)] = "auto"
    model: Model | None = None
    guard: Guard = Guard()
    tape: Tape | None = None
    tier1: Tier1 = Tier1()
    eval: Eval = Eval()
    limits: Limits = Limits()
    redactor: RedactorSettings = RedactorSettings()
    net: Net = Net()
    budget: Budget = Budget.model_validate({})
    skills: dict[str, Skill] = Field(default_factory=dict)
    archive: Archive = Archive()
    metrics: Metrics | None = None
    web: Web = Web()
    github: GitHub = GitHub()
    matrix: Matrix | None = None
    experts: Experts = Experts()
    links: Links = Links()
    doubter: Doubter = Doubter()
    governor: Governor = Governor()
    schedules: dict[ScheduleName, Schedule] = Field(default_factory=dict)
    people: dict[str, Person] = Field(default_factory=dict)
    notes: dict[str, Bank] = Field(default_factory=dict)

    _file: str | None = PrivateAttr(default=None)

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
        inherited = {key: value for key, value in model.items() if key != "key_file"}
        return raw | {"guard": guard | {"model": inherited | own}}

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
        default_limit = None if tier == TRUSTED else self.limits.public_questions
        tools = None if person.tools is None else frozenset(person.tools)
        return Profile(
            tuple(person.ids), tier, person.questions or default_limit, person.blocked, tools
        )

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
    def credential_files(self) -> dict[str, Path]:
        """Every file that holds a secret, by the key that names it."""
        files = {
            "model.key_file": self.model and self.model.key_file,
            "guard.model.key_file": self.guard.model and self.guard.model.key_file,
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
