"""Two machines, as network namespaces that a cable joins and that reach nothing else."""

import shlex
import shutil
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

from wearcast.rul import RULModel

ISOLATED = ["unshare", "--net", "--mount", "--uts"]
# As on a stock Debian, each machine's own name maps to loopback. The second has more cores.
MACHINES = rf"""
set -e; mount -t tmpfs none /run
ip link add cable0 type veth peer name cable1
for n in 0 1; do
  ip netns add node$n; ip link set cable$n netns node$n
  ip -n node$n address add 10.9.0.1$n/24 dev cable$n
  ip -n node$n link set cable$n up; ip -n node$n link set lo up
  printf "127.0.1.1 node$n\n10.9.0.1$((1 - n)) node$((1 - n))\n" >/run/hosts$n
done; set +e
on() {{
  n=$1; shift
  exec env JAX_NUM_CPU_DEVICES=$((n + 1)) ip netns exec node$n unshare --uts sh -c \
    'hostname node$0; mount --bind /run/hosts$0 /etc/hosts; exec "$@"' $n "$@"
}}
train() {{
  n=$1; shift
  on $n {shlex.quote(sys.executable)} -c "import wearcast.cli, wearcast.training.cluster as c
c.START_SECONDS = ${{WAIT:-120}}; wearcast.cli.main()" train fleet.csv --recipe lstm \
    --set layers=6 --set window=10 --set batch=32 --set patience=0 --device cpu --out model$n \
    --coordinator node0:9876 --processes 2 --process-id $n "$@" 2>log$n >/dev/null
}}
"""


@pytest.fixture
def machines(tmp_path, failed):
    """Runs a shell script in which `train N …` is the command on machine N."""
    if (
        not (shutil.which("unshare") and shutil.which("ip"))
        or subprocess.run([*ISOLATED, "true"]).returncode
    ):
        pytest.skip("needs ip, and the right to make namespaces with unshare")
    failed.to_csv(tmp_path / "fleet.csv", index=False)

    def run(script):
        command = [
            *ISOLATED,
            "--pid",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-c",
            MACHINES + script,
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        logs = [path.read_text() for path in sorted(tmp_path.glob("log?"))]
        return done.stdout.split(), [log.strip().splitlines()[-1:] or [""] for log in logs], logs

    return run


def test_unequal_machines_train_the_model_of_one_and_only_the_first_writes(
    machines, tmp_path, failed
):
    codes, _, logs = machines(
        "train 1 --epochs 1 & (train 0 --epochs 1); echo $?; wait $!; echo $?"
    )
    assert codes == ["0", "0"], logs
    assert [path.name for path in tmp_path.glob("model*")] == ["model0"]
    together = RULModel.load(tmp_path / "model0")
    alone = RULModel(**together.get_params()).fit(failed)
    weights = (model.fitted_.ensemble.params for model in (together, alone))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), *weights)


def test_sigterm_stops_a_process_and_the_other_says_so(machines):
    codes, last, logs = machines("""
        train 1 --epochs 100000 & second=$!; train 0 --epochs 100000 & first=$!
        while [ ! -e model0.checkpoint ] && kill -0 $first; do sleep 0.1; done
        kill $second; wait $second; echo $?; wait $first; echo $?""")
    assert codes == ["143", "2"], logs
    assert "has stopped or is cut off" in last[0][0] and "Traceback" not in logs[0]


def test_a_missing_peer_ends_the_other_with_a_remedy(machines):
    codes, last, _ = machines("WAIT=1; (train 0); echo $?; (train 1); echo $?")
    assert codes == ["2", "2"]
    assert all("Not all processes met at node0:9876" in line for (line,) in last)


def test_a_busy_port_is_refused(wearcast):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        coordinator = f"127.0.0.1:{busy.getsockname()[1]}"
        arguments = "train", "FD001", "--out", "m", "--processes", 2, "--coordinator", coordinator
        assert "already in use" in wearcast(*arguments, code=2).err
