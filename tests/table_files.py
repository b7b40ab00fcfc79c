"""Text as instruments write it. Each function lays out two channels, sampled every STEP from START."""

import numpy as np

START, STEP, SAMPLES = -2e-5, 1e-6, 60
TIME = START + STEP * np.arange(SAMPLES)
FIRST, SECOND = np.round(np.random.default_rng(0).uniform(-2, 2, (2, SAMPLES)), 3)


def rows(template, **more):
    return "".join(
        template.format(i=i, t=TIME[i], a=FIRST[i], b=SECOND[i], **{k: v[i] for k, v in more.items()}) + "\n"
        for i in range(SAMPLES)
    )


def _tds_settings(source):
    settings = [
        f"Record Length,{SAMPLES:e}",
        f"Sample Interval,{STEP:e}",
        "Trigger Point,2.0e+01",
        *[","] * 3,
    ]
    settings += [f"Source,{source}", "Vertical Units,V", "Vertical Scale,2.0e-01", "Vertical Offset,0.0"]
    settings += [
        "Horizontal Units,s",
        "Horizontal Scale,2.5e-04",
        "Pt Fmt,Y",
        "Yzero,0.0",
        "Probe Atten,10.0",
    ]
    settings += ["Model Number,TDS2024B", "Serial Number,C012345", "Firmware Version,FV:v22.11"]
    return settings + [","] * SAMPLES


def _lvm(blocks):
    text = (
        "LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t,\nX_Columns\tNo\n***End_of_Header***\t\n"
    )
    samples = rows("\t{a}\t{b}").replace(".", ",").splitlines(keepends=True)
    for block in np.array_split(samples, blocks):
        text += f"\t\nChannels\t2\t\t\nSamples\t{len(block)}\t{len(block)}\t\nY_Unit_Label\tVolts\tVolts\t\n"
        text += "X0\t-2,0E-5\t-2,0E-5\t\nDelta_X\t1,0E-6\t1,0E-6\t\n***End_of_Header***\t\t\t\n"
        text += "X_Value\tCH1\tCH2\tComment\n" + "".join(block)
    return text


_PLAIN = rows("{t:e},{a},{b}")
_KEITHLEY = (
    "Style,Standard\nAppend Mode,1\nFill Mode,1\nCapacity,100000\nCount,500\n"
    "Base Time Seconds,1700000000\nBase Time Fractional,.25\nBase Time,11/14/2023 22:13:20.25\n"
    "Reading,Unit,Range Digits,Disp Digits,Math,Start Group,Limit1 High,Terminal,Origin,Value,Unit,Output,"
)

# File name: its text, the channels' names, and their units.
LAYOUTS = {
    "tds.CSV": (
        rows(
            "{s},,{t: .12f},  {a:.5f},,{z},,{t: .12f},  {b:.5f},",
            s=_tds_settings("CH1"),
            z=_tds_settings("CH2"),
        ),
        ["CH1", "CH2"],
        "VV",
    ),
    "mso.csv": (
        f"Model,MSO54\n\nChannel,CH1,CH2\nRecord Length,{SAMPLES},{SAMPLES}\nVertical Units,V,A\nLabel,,\n"
        "TIME,CH1,CH2\n" + _PLAIN,
        ["CH1", "CH2"],
        "VA",
    ),
    "keysight.csv": ("x-axis,1,4\nsecond,Volt,Ampere\n" + rows("{t:+E},{a:+E},{b:+E}"), ["1", "4"], "VA"),
    "siglent.csv": ("Source,CH1,CH2\nSecond,Volt,Volt\n" + _PLAIN, ["CH1", "CH2"], "VV"),
    "siglent_settings.csv": (
        f"Record Length,Analog:{SAMPLES},\nVertical Units,CH1:V,CH2:A\nModel Number,SDS2104X,\n"
        "Source,CH1,CH2\nSecond,Value,Value\n" + _PLAIN,
        ["CH1", "CH2"],
        "VA",
    ),
    "rigol.csv": (
        f"X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,{START:e},{STEP:e}\n" + rows("{i},{a},{b},"),
        ["CH1", "CH2"],
        "VV",
    ),
    "rigol_mso.csv": (
        f"CH1(V),CH2(V),t0 = {START:e}s, tInc = {STEP:e},\n" + rows("{a},{b},,"),
        ["CH1(V)", "CH2(V)"],
        "VV",
    ),
    "keithley.csv": (
        _KEITHLEY + "Relative Time\n" + rows("{a},Amp DC,.001,5.5,F,F,F,Front,Main,{b},Volt DC,T,{t:e}"),
        ["Reading", "Value"],
        "AV",
    ),
    "labview.lvm": (_lvm(1), ["CH1", "CH2"], "VV"),
    "labview_blocks.lvm": (_lvm(3), ["CH1", "CH2"], "VV"),
}

KEITHLEY_WITH_DATES = (
    _KEITHLEY
    + "Date,Time,Fractional Seconds\n"
    + rows(
        "{a},Amp DC,.001,5.5,F,F,F,Front,Main,{b},Volt DC,T,11/14/2023,22:13:{whole},{part}",
        whole=20 + np.arange(SAMPLES) // 4,
        part=np.arange(SAMPLES) % 4 / 4,
    )
)
