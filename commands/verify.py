"""The verify command."""

from . import printing
from .options import Devices, Json


def verify(*, device: str = "auto", as_json: Json = False) -> None:
    """Check each equation of both papers on this device. Exits with 1 if one fails.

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
            row | {"error": row["error"] and f"{row['error']:.1e}", "passed": words[row["passed"]]}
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
