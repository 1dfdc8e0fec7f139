"""The one process of a job that holds a GPU, and serves all the children of its machine.

So every core can decode and track, the GPU holds the networks once, and a GPU in exclusive-process mode
works. Calls that wait together are run as one batch. The first child that needs the host starts it, and it
ends when the last has gone.
"""

import contextlib
import faulthandler
import os
import pickle
import queue
import socket
import struct
import subprocess
import sys
import threading
import time
import traceback
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ...artifacts.errors import VidcapError, VideoError, require
from ...artifacts.files import digest
from .tasks import LOADING_SECONDS, Job


class _Call(NamedTuple):
    method: str  # of what `Job.open` gives. It takes `arguments` and then items, and has a result for each
    arguments: tuple[Any, ...]
    items: list[Any]
    seconds: float  # after which the host is taken to hang


class GpuHost:
    """A child's line to the host. Its socket is in Linux's abstract namespace, so it leaves no file."""

    def __init__(self, job: Job, slot: int, uuid: str) -> None:
        self._job, self._slot = job, slot
        self._address = f"\0vidcap-{digest(f'{job.id} {uuid}'.encode())[:32]}"
        self._line: Connection | None = None

    def call(self, method: str, arguments: tuple[Any, ...], items: list[Any], *, loads: bool = False) -> Any:
        """The results for these items. Raises what the method raised."""
        call = _Call(method, arguments, items, LOADING_SECONDS if loads else self._job.settings.stall_seconds)
        for _ in range(2):  # another child's call may have ended the host
            try:
                self._line = self._line or self._connect()
                self._line.send(call)
                if loads:  # both processes need it, and it takes each of them seconds
                    import_module("torch")
                answer = self._line.recv()
            except (EOFError, ConnectionError):
                self._line = None
                continue
            if isinstance(answer, Exception):
                raise answer
            return answer
        raise RuntimeError("the process that holds the GPU crashed or hung")

    def _connect(self) -> Connection:
        with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as line:
            is_first = False
            while line.connect_ex(self._address):
                try:
                    listener.bind(self._address)
                except OSError:  # another child has just done so, and is about to listen
                    time.sleep(0.01)
                    continue
                listener.listen(socket.SOMAXCONN)
                is_first = True
            require(_is_ours(line), "another user's process has taken the address of this job's GPU.")
            if is_first:
                command = [sys.executable, "-Pu", "-m", __name__, str(listener.fileno())]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
                assert self._process.stdin
                with self._process.stdin as greeting:
                    pickle.dump((self._job, self._slot), greeting)
            return Connection(line.detach())


def _is_ours(line: socket.socket) -> bool:
    """Any user of the machine can reach such a socket, and a pickle runs code."""
    _, user, _ = struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return user == os.getuid()


_Waiting = tuple[Connection, _Call]


def _listen(listener: socket.socket, calls: "queue.SimpleQueue[_Waiting]") -> None:
    lines: set[Connection] = set()

    def read(line: Connection) -> None:
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    calls.put((line, line.recv()))
        finally:
            lines.remove(line)
            if not lines:
                os._exit(0)

    while True:
        with listener.accept()[0] as accepted:
            if _is_ours(accepted):
                lines.add(line := Connection(accepted.detach()))
                threading.Thread(target=read, args=(line,), daemon=True).start()


def answer(opened: Any, alike: list[_Waiting]) -> bool:
    """Run calls that differ only in their items as one. Returns whether the GPU can still be trusted."""
    first, start = alike[0][1], 0
    try:
        results = getattr(opened, first.method)(
            *first.arguments, [x for _, call in alike for x in call.items]
        )
    except Exception as error:
        if isinstance(error, VideoError) and len(alike) > 1:  # only one of them may be to blame
            return all(answer(opened, [each]) for each in alike)
        if not (sound := isinstance(error, VidcapError)):  # CUDA's errors last as long as the process
            traceback.print_exc()
        for line, _ in alike:
            _send(line, error if sound else RuntimeError(f"{type(error).__name__} on the GPU: {error}"))
        return sound
    for line, call in alike:
        _send(line, results[start : (start := start + len(call.items))])
    return True


def _send(line: Connection, message: object) -> None:
    with contextlib.suppress(OSError):  # its child was killed
        line.send(message)


def _serve(descriptor: int) -> None:
    calls: queue.SimpleQueue[_Waiting] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(socket.socket(fileno=descriptor), calls), daemon=True).start()
    job, slot = pickle.load(sys.stdin.buffer)
    opened, waiting = job.open(slot), []
    while True:
        while not waiting or not calls.empty():
            waiting.append(calls.get())
        first = waiting[0][1]
        alike = [each for each in waiting if each[1][:2] == first[:2]]
        waiting = [each for each in waiting if each[1][:2] != first[:2]]
        faulthandler.dump_traceback_later(min(first.seconds, 1e6), exit=True)
        if not answer(opened, alike):
            os._exit(1)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
