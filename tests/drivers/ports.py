"""Other ways than a socket to reach a simulated instrument: a pseudo-terminal, and a VXI-11 gateway."""

import os
import select
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from drivers.transcripts import listening

CREATE_LINK, WRITE, READ, CLEAR = 10, 11, 12, 15
TIMED_OUT, COUNT_REACHED, MESSAGE_ENDED = 15, 1, 4


def answer(instrument, message):
    with instrument.device.turn:
        return instrument.respond(message) or b""


@contextmanager
def serial_port(instrument, *, acts_on=b"\r", ending=b"\r", after_break=b""):
    """Yield the address, and the most bytes that came between each two replies."""
    import pty
    import tty

    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    bursts, closing = [0], threading.Event()

    def act(line):
        if reply := answer(instrument, line.decode().strip()):
            bursts.append(0)
            os.write(ours, reply[:-1] + ending)

    def listen(worker):
        line = b""
        while not closing.is_set():
            if select.select([ours], [], [], 0.02)[0]:
                byte = os.read(ours, 1)
                bursts[-1] += 1
                if byte == b"\x03":
                    answer(instrument, "ABOR")
                    threading.Timer(0.05, os.write, [ours, after_break]).start()
                    line, bursts[-1] = b"", 0
                elif byte == acts_on:
                    worker.submit(act, line)
                    line = b""
                else:
                    line += byte

    with ThreadPoolExecutor(1) as worker:
        listener = threading.Thread(target=listen, args=[worker])
        listener.start()
        try:
            yield f"ASRL{os.ttyname(theirs)}::INSTR", bursts
        finally:
            closing.set()
            listener.join()
            answer(instrument, "ABOR")
    os.close(ours)
    os.close(theirs)


@contextmanager
def gateway(instrument):
    """Yield the address of a LAN-to-GPIB gateway. It has one bus, which a pending read holds."""
    bus, replies, unread = threading.Lock(), SimpleQueue(), bytearray()

    def call(procedure, arguments):
        words = struct.unpack_from(f">{min(len(arguments) // 4, 5)}I", arguments)
        if procedure == CREATE_LINK:
            return struct.pack(">4I", 0, 1, 0, 1 << 16)
        if procedure == WRITE:
            message = arguments[20 : 20 + words[4]].decode().strip()
            worker.submit(lambda: (reply := answer(instrument, message)) and replies.put(reply))
            return struct.pack(">2I", 0, words[4])
        if procedure == READ:
            try:
                unread.extend(b"" if unread else replies.get(timeout=words[2] / 1000))
            except Empty:
                return struct.pack(">3I", TIMED_OUT, 0, 0)
            data, unread[: words[1]] = bytes(unread[: words[1]]), b""
            reason = COUNT_REACHED if unread else MESSAGE_ENDED
            return struct.pack(">3I", 0, reason, len(data)) + data + bytes(-len(data) % 4)
        if procedure == CLEAR:
            answer(instrument, "ABOR")
        return struct.pack(">I", 0)

    def serve(connection):
        with connection.makefile("rb") as incoming:
            while header := incoming.read(4):
                request = incoming.read(int.from_bytes(header) & 0x7FFFFFFF)
                with bus:
                    result = call(int.from_bytes(request[20:24]), request[40:])
                reply = request[:4] + struct.pack(">5I", 1, 0, 0, 0, 0) + result
                connection.sendall(struct.pack(">I", 1 << 31 | len(reply)) + reply)

    with ThreadPoolExecutor(1) as worker, listening(serve) as address:
        yield f"TCPIP::127.0.0.1,{address.split('::')[2]}::gpib0,24::INSTR"
        answer(instrument, "ABOR")
