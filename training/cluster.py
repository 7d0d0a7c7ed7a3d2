"""Training on several machines.

JAX waits five minutes in silence for a peer that is missing, and then aborts. So the processes
first meet over plain sockets, which also tell each the address at which the others reach it, and
later that one has gone.
"""

import os
import selectors
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from ipaddress import ip_address
from typing import NoReturn

import jax

from ..errors import SettingError, WearcastError, visible

WAIT = 45.0  # seconds for all processes to start
SILENCE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4}  # 30 s, and a host is gone
GREETING, GO, DONE = b"wearcast", b"go", b"done"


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
    if processes == 1:
        yield
        return
    with ExitStack() as sockets:
        place = host.strip("[]"), int(port)
        peers = (
            _call(place, processes, process_id, sockets)
            if process_id
            else _gather(place, processes, sockets)
        )
        threading.Thread(target=_watch, args=(peers,), daemon=True).start()
        _start_jax(peers, int(port), processes, process_id)
        try:
            yield
        except WearcastError as error:
            _stop(error.args[0])
        except KeyboardInterrupt:
            os._exit(130)
        except Exception:
            time.sleep(2)  # if a peer has gone, `_watch` says so in plainer words
            traceback.print_exc()
            os._exit(1)
        for peer in peers:
            peer.sendall(DONE)


def _gather(place: tuple[str, int], processes: int, sockets: ExitStack) -> list[socket.socket]:
    """Process 0 waits for each of the others to call."""
    host, port = place
    peers: dict[int, socket.socket] = {}
    try:
        family, *_, (address, *_) = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # Debian maps a machine's own name to 127.0.1.1, where no other machine could call.
        if ip_address(address).is_loopback and host not in (address, "localhost"):
            family, address = socket.AF_INET, ""
        server = socket.create_server((address, port), family=family)
    except OSError as error:
        raise SettingError(
            f"Process 0 cannot listen on {host}:{port}: {error.strerror}. Give `--coordinator` "
            "this machine's name and a free port."
        ) from error
    deadline = time.monotonic() + WAIT
    with server:
        while missing := sorted(set(range(1, processes)) - set(peers)):
            if (left := deadline - time.monotonic()) <= 0:
                raise SettingError(
                    f"Process {', '.join(map(str, missing))} did not call {host}:{port} within "
                    f"{WAIT:g} s. Start each with its own `--process-id`, and check the firewall."
                )
            try:
                server.settimeout(left)
                peer = sockets.enter_context(server.accept()[0])
                peer.settimeout(min(left, 2))
                words = peer.recv(64).split()
            except OSError:
                continue
            if words[:1] == [GREETING]:
                if words[1:] not in ([b"%d" % processes, b"%d" % k] for k in missing):
                    raise SettingError(
                        "Two processes differ in `--processes`, or share a `--process-id`."
                    )
                peers[int(words[2])] = peer
    for peer in peers.values():
        peer.sendall(GO)
    return list(peers.values())


def _call(
    place: tuple[str, int], processes: int, process_id: int, sockets: ExitStack
) -> list[socket.socket]:
    deadline, cause = time.monotonic() + WAIT, ""
    while (left := deadline - time.monotonic()) > 0:
        try:
            first = sockets.enter_context(socket.create_connection(place, left))
            first.settimeout(WAIT + 2)  # process 0 started to wait before this call
            first.sendall(b"%s %d %d" % (GREETING, processes, process_id))
            if first.recv(len(GO)) == GO:
                return [first]
            raise SettingError("Process 0 gave up before training began. Its message says why.")
        except OSError as error:
            cause = error.strerror or "no answer"
            time.sleep(0.2)
    raise SettingError(
        f"Cannot reach process 0 at {place[0]}:{place[1]} within {WAIT:g} s: {cause}. Start it "
        "with `--process-id` 0, and check the name and the firewall."
    )


def _start_jax(peers: list[socket.socket], port: int, processes: int, process_id: int) -> None:
    from jaxlib import _jax

    # A caller on process 0's own machine may use loopback, so the others' route counts.
    peer = min(peers, key=lambda each: ip_address(each.getsockname()[0]).is_loopback)
    own, several = peer.getsockname()[0], len({each.getsockname()[0] for each in peers}) > 1
    first = peer.getpeername()[0] if process_id else own
    address = f"[{first}]:{port}" if ":" in first else f"{first}:{port}"
    # Gloo, which sums over CPUs, would announce what the host's name maps to. JAX has no option.
    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname=own)
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        address,
        processes,
        process_id,
        coordinator_bind_address=None if several else address,  # None is every interface
        cluster_detection_method="deactivate",
    )


def _watch(peers: list[socket.socket]) -> None:
    """End this process if a peer goes without having finished."""
    with selectors.DefaultSelector() as selector:
        for peer in peers:
            watched = peer.dup()  # it must outlive the block
            watched.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name in SILENCE.keys() & vars(socket).keys():
                watched.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), SILENCE[name])
            selector.register(watched, selectors.EVENT_READ, watched.getpeername()[0])
        while selector.get_map():
            for key, _ in selector.select():
                try:
                    finished = os.read(key.fd, len(DONE)) == DONE
                except OSError:
                    finished = False
                if not finished:
                    _stop(
                        f"The process at {key.data} has stopped or is cut off. "
                        "Start them all again with `--resume`."
                    )
                selector.unregister(key.fileobj)


def _stop(message: str) -> NoReturn:
    """At once: the main thread may be stuck in a sum, and JAX's own exit waits for every peer."""
    print(f"\nError: {visible(message)}", file=sys.stderr, flush=True)
    os._exit(2)
