"""The verify command."""

from . import printing
from .options import Devices, Json


def verify(*, device: str = "auto", as_json: Json = False) -> None:
    """Check both papers' equations, and all that trains, on this device. Exits with 1 on a fault.

    For example:
      wearcast verify --device gpu

    Args:
        device: auto, cpu, gpu or tpu.
    """
    from ..papers.verify import verify

    found = Devices(device=device).use()
    rows = verify()
    failed = sum(row["passed"] is False for row in rows)
    if as_json:
        printing.as_json({"device": found, "passed": not failed, "checks": rows})
    else:
        words = {True: "ok", False: "FAILED", None: "skipped"}
        shown = [
            row
            | {key: row[key] and f"{row[key]:.1e}" for key in ("error", "tolerance")}
            | {"passed": words[row["passed"]]}
            for row in rows
        ]
        printing.sections(
            [
                (
                    (
                        f"{sum(row['passed'] is True for row in rows)} checks hold and "
                        f"{failed} fail on {found}"
                    ),
                    shown,
                )
            ]
        )
    if failed:
        raise SystemExit(1)
