"""A stand-in for the TCPStore server in the torchrun of PyTorch 2.2, which counts what it is asked."""

import asyncio
import struct
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# A request's first byte is its place in this list. Later releases add a ping, queues and more at the end.
REQUESTS = ["validate", "set", "compare_set", "get", "add", "check", "wait", "count_keys", "delete"]
REQUESTS += ["append", "multi_get", "multi_set", "cancel_wait"]


class OldStore:
    def __init__(self) -> None:
        self.port = 0
        self.values: dict[bytes, bytes] = {}
        self.refused: list[int] = []
        self.most_unanswered = 0  # The most bytes that a client has sent without awaiting a reply.
        self.unanswered: Counter[asyncio.StreamWriter] = Counter()
        self.mail_requests: Counter[str] = Counter()
        self.waits: dict[asyncio.StreamWriter, list[bytes]] = {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                (number,) = await reader.readexactly(1)
                reply = (
                    await self.answer(REQUESTS[number], reader, writer) if number < len(REQUESTS) else None
                )
                if reply is None:
                    self.refused.append(number)
                    break
                writer.write(reply)
                if reply:
                    self.unanswered[writer] = 0
                for waiter, keys in list(self.waits.items()):
                    if all(key in self.values for key in keys):
                        del self.waits[waiter]
                        self.unanswered[waiter] = 0
                        waiter.write(b"\0")
        self.waits.pop(writer, None)
        writer.close()

    async def answer(
        self, request: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bytes | None:
        async def number() -> int:
            return int(struct.unpack("q", await reader.readexactly(8))[0])

        async def text() -> bytes:
            return await reader.readexactly(await number())

        if request == "validate":
            return b"" if await reader.readexactly(4) == struct.pack("I", 0x3C85F7CE) else None
        if request == "count_keys":
            return struct.pack("q", len(self.values))
        if request not in ("set", "append", "get", "add", "check", "wait", "delete"):
            return None

        keys = [await text() for _ in range(await number() if request in ("check", "wait") else 1)]
        key = keys[0]
        self.mail_requests[request] += b"/inbox/" in key
        if request in ("set", "append"):
            value = await text()
            self.values[key] = (self.values.get(key, b"") if request == "append" else b"") + value
            self.unanswered[writer] += 17 + len(key) + len(value)
            self.most_unanswered = max(self.most_unanswered, self.unanswered[writer])
        elif request == "wait":
            self.waits[writer] = keys
        elif request == "get":
            return struct.pack("q", len(self.values[key])) + self.values[key]
        elif request == "check":
            return b"\0" if all(key in self.values for key in keys) else b"\1"
        elif request == "delete":
            return struct.pack("q", self.values.pop(key, None) is not None)
        else:
            return struct.pack("q", self.add(key, await number()))
        return b""

    def add(self, key: bytes, amount: int) -> int:
        """Each inbox skips its third number, as if a sender had taken it and then died."""
        total = int(self.values.get(key, b"0")) + amount
        total += b"/inbox/" in key and total == 3
        self.values[key] = str(total).encode()
        return total


@contextmanager
def old_store() -> Iterator[OldStore]:
    store = OldStore()
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(store.serve, "127.0.0.1", 0))
    store.port = server.sockets[0].getsockname()[1]
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield store
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
