import numpy as np
import pytest
from table_files import FIRST, KEITHLEY_WITH_DATES, LAYOUTS, SECOND, TIME, rows

from physrc import PhysrcError, read_channels


def written(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_its_values_units_and_times(tmp_path, name, line_end):
    text, names, units = LAYOUTS[name]
    channels = read_channels(written(tmp_path, name, text.replace("\n", line_end)))
    np.testing.assert_array_equal(channels[names].to_dataarray(), [FIRST, SECOND])
    np.testing.assert_allclose(channels.time, TIME, atol=1e-12)
    assert "".join(channels[name].units for name in names) == units


@pytest.mark.parametrize("name", [name for name in LAYOUTS if name.lower().endswith(".csv")])
def test_each_layout_survives_a_european_spreadsheet(tmp_path, name):
    text, names, _ = LAYOUTS[name]
    width = max(line.count(",") for line in text.splitlines())
    padded = "".join(line + "," * (width - line.count(",")) + "\n" for line in text.splitlines())
    channels = read_channels(written(tmp_path, name, padded.replace(",", ";").replace(".", ",")))
    np.testing.assert_array_equal(channels[names].to_dataarray(), [FIRST, SECOND])
    np.testing.assert_allclose(channels.time, TIME, atol=1e-12)


@pytest.mark.parametrize("name", ["tds.CSV", "mso.csv", "siglent_settings.csv"])
def test_a_header_that_claims_more_rows_is_refused(tmp_path, name):
    cut = "".join(LAYOUTS[name][0].splitlines(keepends=True)[:-5])
    with pytest.raises(PhysrcError, match="announces 60 rows but it holds 55"):
        read_channels(written(tmp_path, name, cut))


def test_keithley_dates_and_fractions_make_one_clock(tmp_path):
    channels = read_channels(written(tmp_path, "buffer.csv", KEITHLEY_WITH_DATES))
    np.testing.assert_array_equal(np.diff(channels.time), 0.25)


def test_lecroy_segments_are_repeats(tmp_path):
    header = "LECROYWR8254,1,Waveform\nSegments,3,SegmentSize,20\nSegment,TrigTime,TimeSinceSegment1\n"
    header += "".join(f"#{n},01-Jan-2024 10:00:0{n},{n - 1}\n" for n in (1, 2, 3)) + "Time,Ampl\n"
    channels = read_channels(written(tmp_path, "C1.csv", header + rows("{s:e},{a}", s=np.tile(TIME[:20], 3))))
    np.testing.assert_array_equal(channels.Ampl.transpose("repeat", "time"), FIRST.reshape(3, 20))
    np.testing.assert_allclose(channels.time, TIME[:20], atol=1e-12)


def test_times_rounded_until_they_repeat_are_made_even_again(tmp_path):
    time = -5e-6 + 1e-9 * np.arange(10_000)
    text = "TIME,CH1\r" + "".join(f"{t:.2E},{i % 7}\r" for i, t in enumerate(time))
    np.testing.assert_allclose(read_channels(written(tmp_path, "resaved.csv", text)).time, time, atol=0.5e-9)


def test_channels_with_their_own_clocks_keep_them(tmp_path):
    text = "time,a,time,b\n0,1.5,0,4.5\n1,2.5,2,5.5\n2,3.5,,\n"
    channels = read_channels(written(tmp_path, "two.csv", text))
    assert (channels.a.time.values.tolist(), channels.b.time_2.values.tolist()) == ([0, 1, 2], [0, 2])
    assert channels.b.values.tolist() == [4.5, 5.5]
