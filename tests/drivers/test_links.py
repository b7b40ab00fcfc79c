import threading
import time

import pytest
from drivers.transcripts import listening
from physrc_drivers.connection import Link
from physrc_drivers.interfaces import Glitch, Halt, Halted, InstrumentError
from physrc_drivers.settings import Connection


def opened(address, timeout=0.2):
    link = Link(Connection(address=address, timeout=timeout), "meter")
    link.open()
    return link


def replying(replies):
    def serve(connection):
        for line in connection.makefile("rb"):
            connection.sendall(replies[line.strip()]())

    return listening(serve)


def test_a_late_reply_never_answers_the_next_query():
    release = threading.Event()
    with replying({b"SLOW?": lambda: release.wait() and b"late\n", b"*IDN?": lambda: b"meter\n"}) as address:
        link = opened(address)
        with pytest.raises(Glitch, match=r"did not answer SLOW\?"):
            link.ask("SLOW?")
        release.set()
        with pytest.raises(Glitch, match="not connected"):
            link.ask("*IDN?")
        link = opened(address, 5)
        assert link.ask("*IDN?") == "meter"


@pytest.mark.parametrize("payload", [b"a\nb", b"ab\n", b"\n\n\n", b"abc", b"\xff\x00\r"])
@pytest.mark.parametrize(
    ("header", "trailer"), [(b"#13", b"\n"), (b"#13", b""), (b"#0", b"\n"), (b"#13", b"\r\n")]
)
def test_blocks_are_read_by_their_length(payload, header, trailer):
    with replying({b"DATA?": lambda: header + payload + trailer, b"NEXT?": lambda: b"next\n"}) as address:
        link = opened(address, 5)
        assert link.ask_block("DATA?", size=3, trailer=len(trailer)) == payload
        assert link.ask("NEXT?") == "next"


@pytest.mark.parametrize("reply", [b"#15ab", b"#9999999999", b"1.5,2.5\n", b"#12abcd\n", b"#1xabc\n", b"#"])
def test_a_cut_or_malformed_block_is_a_glitch(reply):
    with replying({b"DATA?": lambda: reply}) as address, pytest.raises(Glitch, match="meter"):
        opened(address).ask_block("DATA?", size=10)


def test_a_trickling_reply_meets_its_deadline():
    def trickle(connection):
        while True:
            connection.sendall(b"1")
            time.sleep(0.01)

    with listening(trickle) as address, pytest.raises(Glitch, match="did not answer"):
        opened(address).ask("DATA?")


def test_a_write_to_a_stalled_instrument_meets_its_deadline(monkeypatch):
    monkeypatch.setattr("physrc_drivers.connection.SLOWEST_TRANSFER", 1e12)
    release = threading.Event()
    with listening(lambda _: release.wait()) as address, pytest.raises(Glitch, match="did not answer"):
        opened(address).ask(bytes(30_000_000), "*OPC?")
    release.set()


def test_a_dropped_connection_is_a_glitch():
    with listening(lambda _: None) as address, pytest.raises(Glitch, match="meter at TCPIP"):
        opened(address).ask("*IDN?")


def test_a_halt_ends_a_long_wait_and_the_session():
    halt = Halt()
    with replying({b"READ?": lambda: halt.set() or b""}) as address:
        link = opened(address)
        with pytest.raises(Halted):
            link.ask("READ?", patience=3600, halt=halt)
        with pytest.raises(Glitch, match="not connected"):
            link.ask("*IDN?")


@pytest.mark.parametrize("address", ["TCPIP::<scope>::5025::SOCKET", "simulated"])
def test_a_placeholder_never_reaches_visa(address, monkeypatch):
    monkeypatch.delattr("pyvisa.ResourceManager")
    with pytest.raises(InstrumentError, match="placeholder"):
        opened(address)
