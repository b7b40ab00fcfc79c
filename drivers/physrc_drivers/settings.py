"""The parts of a rig file that several drivers share."""

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator
from pyvisa import rname

SIMULATED = "simulated"

FlowControl = Literal["none", "xon_xoff", "rts_cts", "dtr_dsr"]
Positive = Annotated[float, Field(gt=0)]


def _rising(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("must be [low, high], with low below high")
    return ends


def distinct(values: list[Any]) -> list[Any]:
    """A validator for a list of channels."""
    if not values or len(set(values)) < len(values):
        raise ValueError("must list at least one, and none twice")
    return values


Span = Annotated[list[float], AfterValidator(_rising)]


class RigTable(BaseModel):
    """A table of a rig file. An unknown key, or text where a number belongs, is an error."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Limits(RigTable):
    """The most that the device may see, of either sign, and the seconds that a ramp to zero takes.

    `level` is in the units of a custom source, and may be a list with one for each of its channels.
    """

    voltage: Positive = math.inf
    current: Positive = math.inf
    level: Positive | list[Positive] = math.inf
    ramp: float = Field(default=1.0, ge=0, le=3600)

    def of(self, units: str) -> tuple[str, float]:
        """The name and value of the tightest limit on one channel's quantity. Infinite if none was given."""
        assert not isinstance(self.level, list)
        by_units = {"V": [("voltage", self.voltage)], "A": [("current", self.current)]}
        return min([*by_units.get(units, []), ("level", self.level)], key=lambda limit: limit[1])

    def of_channel(self, index: int) -> "Limits":
        return self.model_copy(update={"level": self.level[index]}) if isinstance(self.level, list) else self


class Connection(RigTable):
    """How to reach an instrument. There is no default address."""

    address: str
    timeout: float = Field(default=10.0, gt=0, le=3600)
    library: str = "@py"
    baud_rate: int = Field(default=9600, gt=0)
    data_bits: Literal[7, 8] = 8
    parity: Literal["none", "even", "odd"] = "none"
    flow_control: FlowControl = "none"
    terminator: Literal["\n", "\r", "\r\n", "\n\r"] = "\n"

    @field_validator("address")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        if address != SIMULATED and not is_placeholder(address):
            try:
                rname.parse_resource_name(address)
            except ValueError:
                raise ValueError(
                    f'must be a VISA address such as "TCPIP::<host>::5025::SOCKET", or "{SIMULATED}"'
                ) from None
        return address


def is_placeholder(address: str) -> bool:
    """Whether this is an example rig's stand-in for an address, which is never connected to."""
    return "<" in address or ">" in address
