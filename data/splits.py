"""The one way to hold out units or groups."""

import numpy as np
from jaxtyping import Int, Shaped

MIN_FOLDS = 4  # so that even a lone member trains on most of the data

# For each life or recording, the member that leaves it out, or -1.
Folds = Int[np.ndarray, " items"]


def hold_out(
    group: Int[np.ndarray, " items"],
    label: Shaped[np.ndarray, " items"],
    members: int,
    rng: np.random.Generator,
    share: float | None = None,
) -> Folds:
    """Give each member a fold of whole groups to leave out, with the labels in proportion.

    No member leaves out all of a label, which scikit-learn's splitters do not promise.

    Args:
        group: Each item's unit or group.
        label: Its class, or whether it failed.
        share: Of the groups, in each fold. By default the members divide them all among them.
    """
    share = 1 / max(members, MIN_FOLDS) if share is None else share
    group, label = (np.unique(values, return_inverse=True)[1] for values in (group, label))
    counts = np.zeros((group.max() + 1, label.max() + 1), int)
    np.add.at(counts, (group, label), 1)
    fold, total = np.full(len(counts), -1), counts.sum(axis=0)
    if not (members and share):
        return fold[group]

    # Line the groups up at random, with each label's at even intervals, and cut that line.
    order = rng.permutation(len(counts))
    kind = (counts[order] / total).argmax(axis=1)  # the label that depends most on the group
    place = np.empty(len(order))
    for same in (kind == k for k in np.unique(kind)):
        place[same] = (np.arange(same.sum()) + 0.5) / same.sum()
    left = np.tile(total, (members, 1))
    for rank, chosen in enumerate(order[np.argsort(place, kind="stable")]):
        member = int(rank / (share * len(order)) + 1e-9)
        if member < members and (left[member] > counts[chosen]).all():
            fold[chosen], left[member] = member, left[member] - counts[chosen]
    return fold[group]
