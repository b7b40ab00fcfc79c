"""Writers for oscilloscope files, field after field as the makers' manuals list them.

Integer codes are worth GAIN × code + OFFSET volts, and sample n lies at START + n × STEP seconds.
"""

import struct

import h5py
import numpy as np

GAIN, OFFSET, START, STEP = 2**-7, 0.25, -3e-6, 2e-9


def wfm(codes, *, version=3, order="<", label="", units="V", acquired=None, summary=0, data_type=2, tail=b""):
    frames = np.atleast_2d(codes)
    count, width = len(frames), codes.itemsize
    stored = np.pad(frames, ((0, 0), (16, 16)), constant_values=99).astype(codes.dtype.newbyteorder(order))
    size = stored[0].nbytes
    number = ["i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1"].index(codes.dtype.str[1:])

    def pack(layout, *values):
        return struct.pack(order + layout, *values)

    view = pack("d20sd" + ("d" if version == 3 else "I") + "dd", 1, b"", 0, 1, 50, 0)
    vertical = pack("ddI20s4dii20x", GAIN, OFFSET, 0, units.encode(), 0, 0, 1, 0, number, 0) + view
    time = pack("ddI20s4dI", STEP, START, stored.shape[1], b"s", 0, 0, 0, 0, 0) + view
    trigger = pack("Iddi", 0, 0.5, 0, 0)
    limits = pack("Iih5I", 81, 0, 0, 0, 16 * width, size - 16 * width, size, size)
    acquired = count if acquired is None else acquired
    header = pack("iIQQiiIIIiQ5I", count > 1, 1, 0, 0, 0, 0, 1, 1, 1, data_type, 0, 1, 1, 1, count, acquired)
    header += (pack("H", summary) if version > 1 else b"") + pack("iQ", 0, 0)
    header += vertical + bytes(len(vertical)) + time + bytes(len(time)) + pack("Iii", 1, 1, 0) * 2
    header += trigger + limits + trigger * (count - 1) + limits * (count - 1)
    start = 78 + len(header)
    static = (b"\x0f\x0f" if order == "<" else b"\xf0\xf0") + b":WFM#00%d" % version
    static += pack("BiBiifdf", 9, start + stored.nbytes - 7, width, start, 1, 0, 1, 0)
    static += pack("32sIH", label.encode(), count - 1, 0)
    return static + header + stored.tobytes() + bytes(8) + tail


def isf(codes, *, order=">", short=False, name="Ch1", points=None, ascii=False, point_format="Y"):
    settings = {
        "BYT_Nr": codes.itemsize,
        "BIT_Nr": 8 * codes.itemsize,
        "ENCdg": "ASC" if ascii else "BIN",
        "BN_Fmt": {"i": "RI", "u": "RP", "f": "FP"}[codes.dtype.kind],
        "BYT_Or": "MSB" if order == ">" else "LSB",
        "WFId": f'"{name}, DC coupling; 1.0V/div"',
        "NR_Pt": points or len(codes),
        "PT_Fmt": point_format,
        "XUNit": '"s"',
        "XINcr": STEP,
        "XZEro": START + 5 * STEP,
        "PT_Off": 5,
        "PT_ORder": "LINEAR",
        "YUNit": '"A"',
        "YMUlt": GAIN,
        "YOFf": 10,
        "YZEro": OFFSET + 10 * GAIN,
    }

    def spelled(key):
        return key.rstrip("abcdefghijklmnopqrstuvwxyz") if short else key.upper()

    preamble = ";".join(f"{spelled(key)} {value}" for key, value in settings.items())
    block = b"#9%09d" % codes.nbytes + codes.astype(codes.dtype.newbyteorder(order)).tobytes()
    curve = ",".join(map(str, codes)).encode() if ascii else block
    return f":{spelled('WFMPre')}:{preamble};:{spelled('CURVe')} ".encode() + curve


def trc(codes, *, order="<", prefix=True, note=b"", valid=None, record_type=0, step_units=b"S"):
    segments = len(codes) if codes.ndim == 2 else 1
    triggers = bytes(16 * segments if segments > 1 else 0)
    first, last = valid or (0, codes.size - 1)

    def pack(layout, *values):
        return struct.pack(order + layout, *values)

    body = pack("16s16shh", b"WAVEDESC", b"LECROY_2_3", codes.itemsize - 1, order == "<")
    body += pack("10i", 346, len(note), 0, len(triggers), 0, 0, codes.nbytes, 0, 0, 0)
    body += pack("16si16shh", b"LECROY", 1, b"", 0, 0)
    body += pack("9ihh", codes.size, codes.size, first, last, 0, 1, 0, segments, 1, 0, 0)
    body += pack("4fhhfdd48s48sf", GAIN, -OFFSET, 1, -1, 8, segments, STEP, START, START, b"V", step_units, 0)
    body += pack("d4Bhhf", 0, 0, 0, 1, 1, 2020, 0, 0) + pack(
        "6hfhhffh", record_type, 0, 0, 1, 14, 0, 1, 18, 0, 1, 0, 2
    )
    body += note + triggers + codes.astype(codes.dtype.newbyteorder(order)).tobytes()
    return (b"#9%09d" % len(body) if prefix else b"") + body


def keysight_bin(waveforms, *, version="10", padding=0):
    """`waveforms` lists (label, segment number, {kind of buffer: values})."""
    size = "Q" if version == "03" else "I"
    body = []
    for label, segment, buffers in waveforms:
        samples = len(next(iter(buffers.values())))
        body += [
            struct.pack("<5Ifddd", 140 + padding, 1, len(buffers), samples, 1, 0, START, STEP, START),
            struct.pack("<II56x16sdI", 2, 1, label.encode(), 0, segment) + bytes(padding),
        ]
        for kind, values in buffers.items():
            layout = f"<IHH{size}"
            body += [
                struct.pack(layout, struct.calcsize(layout), kind, values.itemsize, values.nbytes),
                values.data,
            ]
    data, layout = b"".join(body), f"<4s{size}I"
    return (
        struct.pack(layout, b"AG" + version.encode(), len(data) + struct.calcsize(layout), len(waveforms))
        + data
    )


def write_keysight_h5(path, channels, **changed):
    with h5py.File(path, "w") as file:
        file["FileType/KeysightH5FileType"] = np.bytes_("Keysight Waveform")
        for name, codes in channels.items():
            group = file.create_group(f"Waveforms/{name}")
            group.attrs.update(
                {"NumPoints": codes.shape[-1], "NumSegments": len(codes) if codes.ndim == 2 else 0}
                | {"XInc": STEP, "XOrg": START, "YInc": GAIN, "YOrg": OFFSET}
                | {"XUnits": np.bytes_("Second"), "YUnits": np.bytes_("Volt")}
                | changed
            )
            for number, segment in enumerate(np.atleast_2d(codes), 1):
                group[f"{name} Seg{number}Data" if codes.ndim == 2 else f"{name}Data"] = segment
    return path
