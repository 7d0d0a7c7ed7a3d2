"""The `wearcast` program. It only gathers the commands, which import JAX when they run."""

from collections.abc import Callable

from wearcast.commands import bench, demo, export, inspect, predict, reproduce, verify
from wearcast.commands.program import run
from wearcast.eval import evaluate
from wearcast.train import train


def main(arguments: list[str] | None = None) -> None:
    commands: dict[str, Callable[..., None]] = {
        "demo": demo.demo(train),
        "train": train,
        "eval": evaluate,
        "predict": predict.predict,
        "inspect": inspect.inspect,
        "reproduce": reproduce.reproduce,
        "verify": verify.verify,
        "bench": bench.bench,
        "export": export.export,
    }
    run(commands, arguments)


if __name__ == "__main__":
    main()
