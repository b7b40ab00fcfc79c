"""The drivers, by the names that a rig file gives them."""

from physrc_drivers.instruments.keithley_2400 import Keithley2400
from physrc_drivers.instruments.keithley_2450 import Keithley2450
from physrc_drivers.instruments.keysight_33500 import Keysight33500
from physrc_drivers.instruments.keysight_daq970 import KeysightDaq970
from physrc_drivers.instruments.keysight_infiniivision import KeysightInfiniiVision
from physrc_drivers.instruments.rigol import Rigol
from physrc_drivers.instruments.tektronix import Tektronix
from physrc_drivers.scpi import ScpiInstrument

DRIVERS: dict[str, type[ScpiInstrument]] = {
    "keysight_33500b": Keysight33500,
    "keithley_2400": Keithley2400,
    "keithley_2450": Keithley2450,
    "keysight_infiniivision": KeysightInfiniiVision,
    "tektronix": Tektronix,
    "rigol": Rigol,
    "keysight_daq970a": KeysightDaq970,
}
