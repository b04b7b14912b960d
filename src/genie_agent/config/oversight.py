"""The settings of the doubter, the governor and schedules."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from genie_agent.config.values import Count, Seconds, Section, lower_case

_DAY_S = 24 * 3600


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    remedy = 'write five cron fields, such as "0 8 * * mon"'
    if len(text.split()) != 5:
        raise ValueError(remedy)
    try:
        next(CronSim(text, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()}; {remedy}") from None
    except StopIteration:
        raise ValueError("that time never comes") from None
    return text


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('timezone: name a known one, such as "Europe/Berlin"') from None


def _repository(text: str) -> str:
    from genie_agent.core import flake_ref

    try:
        flake_ref.parse(text)
    except flake_ref.BadReference as error:
        raise ValueError(str(error).removesuffix(".")) from None
    return text.strip()


# It becomes part of a thread's id.
ScheduleName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")]


class Doubter(Section):
    enabled: bool = False
    model: Annotated[str, Field(min_length=1)] | None = None
    sample: Count = 20
    least_precision: Annotated[float, Field(ge=0, le=1)] = 0.2
    mute_s: Seconds = 7 * _DAY_S


class Governor(Section):
    after_incidents: bool = False
    window_s: Seconds = 3 * _DAY_S
    tightening_s: Seconds = _DAY_S
    wait_s: Seconds = 7 * _DAY_S


class Schedule(Section):
    cron: Annotated[str, AfterValidator(_cron)]
    timezone: str = "UTC"
    run: Annotated[Literal["governor", "digest", "flake"], BeforeValidator(lower_case)]
    flake: Annotated[str, AfterValidator(_repository)] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.run == "flake") != (self.flake is not None):
            raise ValueError('`flake` and `run = "flake"` go together; set both or neither')
        _zone(self.timezone)
        return self

    @property
    def zone(self) -> tzinfo:
        return _zone(self.timezone)
