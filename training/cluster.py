"""Training on several machines, which `jax.distributed` joins and watches."""

import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import NoReturn

import jax

from ..errors import SettingError, WearcastError, for_command, visible

START_SECONDS = 45  # for all processes to start
SILENCE_SECONDS = 30  # without a heartbeat from one process, after which JAX ends all the others

MISSING = (
    "Not all processes met at {} within {} s. Start each with its own `--process-id`, and check "
    "the firewall. If process 0 has several addresses, give `--coordinator` one that all reach."
)
LOST = "Another process has stopped or is cut off. Start them all again with `--resume`."


@contextmanager
def cluster(coordinator: str, processes: int, process_id: int) -> Iterator[None]:
    """Within this block, training spans all processes. Enter it before `use_devices`.

    An error in one process ends them all, since the others would wait for it for ever.
    """
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise SettingError(
            f"`--coordinator` is {coordinator!r}: give HOST:PORT, such as node0:9876."
        )
    if not 0 <= process_id < processes:
        raise SettingError(f"`--process-id` is {process_id}: give 0 to {processes - 1}.")
    if processes > 1:
        # JAX's own timeout would abort with a C++ log that names no remedy.
        timer = threading.Timer(START_SECONDS, _exit, [MISSING.format(coordinator, START_SECONDS)])
        timer.start()
        try:
            _join(host.strip("[]"), int(port), processes, process_id)
        finally:
            timer.cancel()
    try:
        yield
    except BaseException as error:
        if not jax.distributed.is_initialized():
            raise
        if isinstance(error, WearcastError):
            _exit(error.message)
        if isinstance(error, KeyboardInterrupt):
            os._exit(130)
        if "Gloo" in str(error):  # a sum over the machines has failed
            _exit(LOST)
        traceback.print_exc()
        os._exit(1)


def _join(host: str, port: int, processes: int, process_id: int) -> None:
    """Start `jax.distributed`, listening only at the address where the others reach this machine.

    Gloo, which sums over CPUs, would listen wherever the machine's own name resolves to. On Debian
    that is 127.0.1.1, and JAX has no public way to give Gloo another address.
    """
    try:
        from jax._src.distributed import global_state
        from jax._src.xla_bridge import make_cpu_client
        from jax.extend.backend import register_backend_factory
        from jaxlib._jax import make_gloo_tcp_collectives
    except ImportError:
        print("With this release of JAX, process 0 trains alone.", file=sys.stderr)
        if process_id:
            sys.exit(0)
        return

    with _call(host, port) if process_id else _answer(host, port) as connection:
        this_machine = connection.getsockname()[0]
        first_machine = connection.getpeername()[0] if process_id else this_machine
    address = f"[{first_machine}]:{port}" if ":" in first_machine else f"{first_machine}:{port}"
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        address,
        processes,
        process_id,
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
        heartbeat_timeout_seconds=SILENCE_SECONDS,
    )
    gloo = make_gloo_tcp_collectives(global_state.client, this_machine)  # type: ignore[arg-type]
    register_backend_factory("cpu", lambda: make_cpu_client(gloo), fail_quietly=False)


def _answer(host: str, port: int) -> socket.socket:
    """The first connection to process 0. Nothing is sent over it: it only shows the addresses."""
    try:
        family, *_, (address, *_) = socket.getaddrinfo(host, port)[0]
        # No other machine can call Debian's 127.0.1.1, so take this one call on any interface.
        if ip_address(address).is_loopback and host not in (address, "localhost"):
            family, address = socket.AF_INET, ""
        with socket.create_server((address, port), family=family) as server:
            return server.accept()[0]
    except OSError as error:
        raise SettingError(
            f"Process 0 cannot listen on {host}:{port}: {error.strerror}. Give `--coordinator` "
            "this machine's name and a free port."
        ) from error


def _call(host: str, port: int) -> socket.socket:
    """A connection to process 0, once it has started."""
    while True:
        with suppress(OSError):
            return socket.create_connection((host, port), timeout=5)
        time.sleep(0.2)


def _exit(message: str) -> NoReturn:
    """End at once. On an ordinary exit, JAX would first wait for all the other processes."""
    print(f"\nError: {visible(for_command(message))}", file=sys.stderr, flush=True)
    os._exit(2)
