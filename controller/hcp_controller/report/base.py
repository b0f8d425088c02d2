"""What every report is."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from hcp_controller.telemetry.terminal import visible_json


class Report(BaseModel):
    """Scripts read these fields: add to them, but never rename or remove one."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)

    def json_text(self, indent: int | None = 2) -> str:
        return visible_json(self.model_dump_json(by_alias=True, indent=indent))
