"""Cross-validation folds over the split groups of train and valid."""

import hashlib
from collections.abc import Set

import numpy as np
import pandas as pd

from blink_core.errors import UsageError, format_list
from blink_core.hdf5.identities import PERSON_REMEDY, unify_letter_case

FOLD_COLUMN = "fold"


def _read_own_folds(corpus_name: str, samples: pd.DataFrame, fold_count: int) -> dict[str, int]:
    pairs = samples[["group", FOLD_COLUMN]].drop_duplicates().astype(object)
    for problem, is_invalid in (("missing", pairs[FOLD_COLUMN].isna()), ("not unique", pairs["group"].duplicated())):
        if groups := list(pairs["group"][is_invalid].unique()):
            raise UsageError(
                f"The column {FOLD_COLUMN} of {corpus_name} is {problem} in the split group {format_list(groups)}. "
                "Give each group of train and valid one fold, or rename the column."
            )
    values = sorted(set(pairs[FOLD_COLUMN]))
    if len(values) != fold_count:
        raise UsageError(
            f"{corpus_name} has {len(values)} folds of its own in train and valid "
            f"({format_list(list(map(str, values)))}), so fold must be (k, {len(values)}), not (k, {fold_count})."
        )
    return {group: values.index(value) for group, value in pairs.itertuples(index=False)}


def _compute_hashed_folds(corpus_name: str, groups: list[str], fold_count: int) -> dict[str, int]:
    if len(groups) < fold_count:
        raise UsageError(
            f"fold=(k, {fold_count}) needs {fold_count} split groups in train and valid, "
            f"but {corpus_name} has {len(groups)}. Use fewer folds."
        )
    # The prefix makes this independent of the hash that assigns splits.
    hashes = {group: hashlib.sha256(f"fold:{corpus_name}:{group}".encode()).digest()[:8] for group in groups}
    folds: list[list[str]] = [[] for _ in range(fold_count)]
    for group in sorted(groups, key=hashes.__getitem__):
        folds[int.from_bytes(hashes[group]) % fold_count].append(group)
    for members in folds:
        if not members:
            members.append(max(folds, key=len).pop())
    return {group: index for index, members in enumerate(folds) for group in members}


def _validate_people(corpus_name: str, samples: pd.DataFrame, anonymous_recordings: Set[str]) -> None:
    if anonymous_recordings and (keys := sorted(anonymous_recordings & set(samples["recording"].unique()))):
        raise UsageError(
            f"fold cannot keep each person of {corpus_name} in one fold, because the person is unknown in "
            f"{format_list(keys)}. {PERSON_REMEDY}"
        )


def find_held_out_groups(
    corpus_name: str, samples: pd.DataFrame, fold: tuple[int, int], anonymous_recordings: Set[str] = frozenset()
) -> list[str]:
    """Return the split groups of `fold`, given the index `samples` of the corpus `corpus_name`.

    Raise `UsageError` if train or valid has one of `anonymous_recordings`, unless the corpus has folds of its own.
    """
    if (samples := samples[samples["subset"] != "test"]).empty:
        return []
    spellings = unify_letter_case(samples["group"].unique())
    samples = samples.assign(group=samples["group"].map(spellings))
    if FOLD_COLUMN in samples and samples[FOLD_COLUMN].notna().any():
        folds = _read_own_folds(corpus_name, samples, fold[1])
    else:
        _validate_people(corpus_name, samples, anonymous_recordings)
        folds = _compute_hashed_folds(corpus_name, list(samples["group"].unique()), fold[1])
    return [group for group, spelling in spellings.items() if folds[spelling] == fold[0]]


def select_subset(table: pd.DataFrame, subset: str, held_out_groups: list[str] | None) -> np.ndarray:
    """Return whether each row of `table` is in `subset`. If given, `held_out_groups` replace the valid split."""
    if held_out_groups is None or subset == "test":
        return (table["subset"] == subset).to_numpy()
    return ((table["subset"] != "test") & (table["group"].isin(held_out_groups) == (subset == "valid"))).to_numpy()
