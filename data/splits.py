"""The one way to hold out units or groups."""

import numpy as np
from jaxtyping import Int

Folds = Int[np.ndarray, " items"]  # for each life or recording, the fold that holds it out, or -1


def hold_out(group, label, members, rng, share=None):  # type: ignore
    if share is not None:
        units = np.unique(group)
        count = min(int(np.ceil(share * len(units) - 1e-9)), len(units) - 1)
        return np.where(np.isin(group, rng.permutation(units)[:count]), 0, -1)
    if label.dtype == bool:
        failed = np.bincount(group, label) > 0
        order = np.lexsort((rng.random(len(failed)), ~failed))
        fold = np.empty(len(order), int)
        fold[order] = np.arange(len(order)) % max(members, 4)
        fold[(fold >= members) | (failed.sum() < 2)] = -1
        return fold[group]
    fold = np.full(len(label), -1)
    order = rng.permutation(group.max() + 1)
    first_label = label[np.unique(group, return_index=True)[1]]
    for turn, chosen in enumerate(
        order[np.argsort(first_label[order], kind="stable")] if members else ()
    ):
        stays = (fold != turn % members) & (group != chosen)
        if np.bincount(label[stays], minlength=label.max() + 1).all():
            fold[group == chosen] = turn % members
    return fold
