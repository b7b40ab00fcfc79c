"""Whether this is Windows' Python under Wine, which lacks a few things that Windows has."""

import ctypes
import sys

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
