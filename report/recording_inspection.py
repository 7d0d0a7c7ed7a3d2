"""How a set of recordings was understood, as plain values."""

from collections import Counter
from typing import Any

from ..data.vibration.recordings import find_with_channels


def of_recordings(data: Any, **options: Any) -> dict[str, Any]:
    recordings, channels = find_with_channels(data, "train", **options)
    files = []
    for recording in recordings:
        signal = recording.open(channels)
        names = [name or str(k + 1) for k, name in enumerate(signal.names)]
        start = signal.read(0, min(signal.length, 2**20))
        files.append(
            {"path": recording.path, "label": recording.label, "group": recording.group}
            | {"channels": names, "samples": signal.length, "rate": signal.rate}
            | {"spread": start.std(axis=0, dtype=float).tolist() if len(start) else None}
        )
    classes = Counter(r.label for r in recordings if r.label)
    return {
        "source": str(data),
        "recordings": len(files),
        "classes": dict(classes),
        "files": files,
        "notes": [],
    }
