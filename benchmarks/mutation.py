"""Plants faults mechanically in what the papers' results rest on, and counts who catches them.

Each fault is one small change of the syntax tree, in a copy of the project: an operator, a number,
a comparison, a swapped function. `verify` runs first. What it misses goes to the tests. What both
miss must be listed in HARMLESS, with the reason why it changes no result.

make mutation
python benchmarks/mutation.py --faults 20 --seed 2
"""

import argparse
import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
RNN, PCA = "test_rnn.py test_training.py", "test_pca.py"
SCANS = "final_state cell_equations tuned each_layout"
NETWORK = "stack streaming dropout first_weights"
# By file: the functions to change (all, if empty), the checks most likely to notice, and the tests.
# The choice of a layout is left out, since it only changes the speed.
TARGETS = {
    "rnn/cell.py": ("", SCANS, RNN),
    "rnn/plain.py": ("", SCANS, RNN),
    "rnn/backprop.py": ("", SCANS, RNN),
    "rnn/tuned.py": ("", SCANS, RNN),
    "rnn/layouts.py": ("product times scan_over", SCANS, RNN),
    "rnn/padding.py": ("", NETWORK, RNN),
    "rnn/layers.py": ("", NETWORK, RNN),
    "rnn/network.py": ("", NETWORK, RNN),
    "rnn/noise.py": ("_mix bits dropout", NETWORK, RNN),
    "pca/eigen.py": ("", "pca_equations kept_components", PCA),
    "pca/blocks.py": ("in_blocks", "kept_components", PCA),
    "features/scaling.py": (
        "inverse_spread min_max standard transform",
        "labels pca_equations",
        PCA,
    ),
    "data/windows.py": ("window_rows", "labels", "test_papers.py"),
    "rul/metrics.py": ("", "scores labels", "test_papers.py"),
    "rul/windowed.py": ("__call__", "losses", RNN),
    "gearbox/method.py": ("cross_entropy", "losses", "test_gearbox.py"),
    "training/task.py": ("rmsprop", "constants", RNN),
}
OPERATORS = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult,
    ast.Lt: ast.GtE, ast.GtE: ast.Lt, ast.Gt: ast.LtE, ast.LtE: ast.Gt, ast.Eq: ast.NotEq,
    ast.BitXor: ast.BitAnd, ast.RShift: ast.LShift,
}  # fmt: skip
FUNCTIONS = {
    "minimum": "maximum", "maximum": "minimum", "argmax": "argmin", "min": "max", "mean": "sum",
    "tanh": "sin", "relu": "gelu", "zeros": "ones", "ones": "zeros", "sqrt": "abs", "expm1": "exp",
    "cumsum": "cumprod", "h": "c", "c": "h", "glorot_uniform": "he_uniform", "std": "var",
}  # fmt: skip
HARMLESS: dict[str, str] = {}

# Stops at the first failing row. A crash is caught too, since `verify` would not end with 0.
VERIFY = """
import sys
from wearcast.papers import verify
from wearcast.training import use_devices
use_devices("cpu")
tolerance = verify.Tolerance.measure()
likely = sys.argv[1].split()
for group in sorted(verify.GROUPS, key=lambda g: [*likely, g.__name__].index(g.__name__)):
    if any(check.row()["passed"] is False for check in verify.run(group, tolerance)):
        sys.exit(1)
"""


class Fault(NamedTuple):
    file: str
    line: int
    name: str
    source: str  # of the whole file, with the fault


def changes(node):
    """Each wrong form of one node."""
    match node:
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            yield ast.BinOp(left, OPERATORS[type(op)](), right)
        case ast.Compare(left, [op], right) if type(op) in OPERATORS:
            yield ast.Compare(left, [OPERATORS[type(op)]()], right)
        case ast.UnaryOp(ast.USub() | ast.Not(), operand):
            yield operand
        case ast.IfExp(test, body, other):
            yield ast.IfExp(test, other, body)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(float(value)):
            yield ast.Constant(value * 1.1)
        case ast.Attribute(value, name, ast.Load()) if name in FUNCTIONS:
            yield ast.Attribute(value, FUNCTIONS[name])


def statements(tree, functions):
    """Those in the functions named, but for the wording of errors."""
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef) and (not functions or function.name in functions):
            yield from function.body


def faults_of(file):
    text, seen = (ROOT / file).read_text(encoding="utf-8"), set()
    lines = text.encode().splitlines(keepends=True)
    for statement in statements(ast.parse(text), TARGETS[file][0].split()):
        unchanged = {  # the wording of errors, and annotations
            id(inner)
            for node in ast.walk(statement)
            for part in (node if isinstance(node, ast.Raise) else None, *annotations(node))
            if part
            for inner in ast.walk(part)
        }
        for node in ast.walk(statement):
            if id(node) in seen | unchanged:
                continue
            seen.add(id(node))
            for wrong in changes(node):
                before = (
                    b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
                )
                after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(
                    lines[node.end_lineno :]
                )
                new = f"({ast.unparse(wrong)})"
                start = lines[node.lineno - 1][: node.col_offset].decode().strip()
                name = f"{file}: {start[-30:]} «{ast.unparse(node)} → {new[1:-1]}»"
                yield Fault(file, node.lineno, name, before.decode() + new + after.decode())


def annotations(node):
    return getattr(node, "annotation", None), getattr(node, "returns", None)


def catcher(fault, cache):
    """Who notices the fault: "verify", "tests" or nobody."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "wearcast"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "docs"))
        (copy / fault.file).write_text(fault.source, encoding="utf-8")
        environment = os.environ | {"PYTHONPATH": folder, "JAX_COMPILATION_CACHE_DIR": cache}
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        _, likely, tests = TARGETS[fault.file]
        commands = {
            "verify": ["-c", VERIFY, likely],
            "tests": ["-m", "pytest", "-xq", *(copy / "tests" / name for name in tests.split())],
        }
        for name, command in commands.items():
            done = subprocess.run(
                [sys.executable, *command], cwd=folder, env=environment, capture_output=True
            )
            if done.returncode:
                return name, b"Traceback" in done.stderr
    return None, False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=110)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    every = [fault for file in TARGETS for fault in faults_of(file)]
    chosen = random.Random(given.seed).sample(every, min(given.faults, len(every)))
    print(f"{len(chosen)} of {len(every)} possible faults", flush=True)
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(given.jobs) as pool:
        sound = Fault("rnn/cell.py", 0, "", (ROOT / "rnn/cell.py").read_text(encoding="utf-8"))
        if catcher(sound, cache)[0]:
            sys.exit("verify or the tests fail without any fault.")
        results = {}
        for fault, found in zip(chosen, pool.map(lambda f: catcher(f, cache), chosen), strict=True):
            results[fault] = found
            print(f"{found[0] or 'nobody':7} line {fault.line:3} of {fault.name}", flush=True)

    harmful = {f: by for f, (by, _) in results.items() if by or f.name not in HARMLESS}
    by_verify = sum(by == "verify" for by in harmful.values())
    crashes = sum(by == "verify" and crashed for by, crashed in results.values())
    missed = [fault.name for fault, by in harmful.items() if not by]
    print(f"\n{len(harmful)} change a result. verify catches {by_verify}, {crashes} by an error.")
    print(f"The tests catch {len(harmful) - by_verify - len(missed)} more. Missed: {missed}")
    sys.exit(bool(missed) or by_verify < 0.95 * len(harmful))


if __name__ == "__main__":
    main()
