"""The web server."""

import functools
import logging
import multiprocessing.util
import os
import socket
import sys
import threading
from typing import Any

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from toolguard_web.server import memory
from toolguard_web.server.supervisor import end_with_parent

log = logging.getLogger(__name__)

THREADS = 8
GRPC_PORT = 4317


def joined(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def resolve(host: str, port: int) -> tuple[socket.AddressFamily, str]:
    family, _, _, _, address = socket.getaddrinfo("127.0.0.1" if host == "localhost" else host, port)[0]
    return family, str(address[0])


def trouble_with(host: str, port: int) -> str:
    """Returns why the address cannot be listened on, or an empty string if it can."""
    try:
        family, address = resolve(host, port)
        socket.create_server((address, port), family=family).close()
    except (OSError, OverflowError) as error:
        return str(getattr(error, "strerror", None) or error).partition(" (")[0].rstrip(".")
    return ""


def _serve_grpc(address: str) -> None:
    """Starts gRPC. Call it in the serving process, since gRPC's threads do not survive a fork."""
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC bypasses Python logging
    from ingestion.otlp import grpc

    try:
        server = grpc.listen(address)
    except RuntimeError:
        log.warning("OTLP over gRPC is off: another program has taken %s.", address)
        return
    multiprocessing.util.Finalize(None, lambda: server.stop(2).wait(), exitpriority=1)


def _write_what_waits() -> None:
    from evaluations.guard import conversations, journal
    from ingestion.store import refusals
    from toolguard_web.server import counters

    for waiting in (journal, conversations, refusals, counters):
        waiting.write()


def _load(grpc_address: str, _: str) -> Any:
    end_with_parent()
    sys.setswitchinterval(0.001)  # the guard releases the GIL at each query, and must get it back quickly
    from toolguard_web.server.wsgi import application

    if grpc_address:
        _serve_grpc(grpc_address)
    multiprocessing.util.Finalize(None, _write_what_waits, exitpriority=0)  # a forked process skips `atexit`
    memory.collect_rarely()
    return application


class _Server(Granian):  # type: ignore[valid-type,misc]  # it chooses its class as it is imported
    def signal_handler_interrupt(self, *_: Any, **__: Any) -> None:
        """Sets the event from another thread, since the main thread may hold the event's lock when a signal comes.

        That happens if the whole process group is signalled, or if `make` passes the signal on a second time.
        """
        self.interrupt_signal = True
        threading.Thread(target=self.main_loop_interrupt.set, daemon=True).start()


def serve(address: str, port: int, grpc_port: int, log_settings: dict[str, Any]) -> None:
    memory.share_between_threads()
    _Server(
        "toolguard_web.server.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        blocking_threads=THREADS,
        blocking_threads_idle_timeout=600,
        backpressure=1024,  # counts connections, and exporters keep theirs open
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=5,
        log_level=LogLevels.error,
        log_dictconfig=log_settings,
    ).serve(target_loader=functools.partial(_load, joined(address, grpc_port) if grpc_port else ""))
