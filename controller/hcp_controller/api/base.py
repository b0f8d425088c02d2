"""What all models of API objects share."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from hcp_controller.kube.objects import Key, parse_time


class Model(BaseModel):
    """Only the fields that we read. Errors never quote their input, which may hold hosts or secrets."""

    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, hide_input_in_errors=True, defer_build=True
    )


class Named(Model):
    name: str = ""


class Metadata(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    generation: int = 1
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[dict[str, Any], ...] = ()
    deletion_timestamp: str | None = None

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class Pausable(Model):
    paused_until: str | None = None

    def is_paused(self, now: datetime) -> bool:
        """An unreadable value pauses nothing."""
        end = self.pause_end
        return self.paused_until == "true" or (end is not None and now < end)

    @property
    def pause_end(self) -> datetime | None:
        return parse_time(self.paused_until)


def explain(error: ValidationError) -> str:
    """The first thing wrong with an object, by field path."""
    first = error.errors(include_input=False, include_url=False)[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
