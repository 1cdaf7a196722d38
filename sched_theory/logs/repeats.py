"""Tasks that a log lists twice, as overlapping exports do."""

import numpy as np
import polars as pl

from .records import LISTED_TWICE, Records

_OPENING_ROWS = 8
_LEAST_DIFFERENT_TIMES = 6
_SAMPLED_IDS = 1000


def latest_copies(files: list[Records]) -> list[Records]:
    """Of the files that open with the same task, and so are copies of one log, the longest."""
    timed = [file for file in files if "start" in file and len(file.rows) and not file.lists_all]
    by_length = sorted(timed, key=lambda file: len(file.rows))
    return list({(f.rows["start"][0], f.rows["elapsed"][0]): f for f in by_length}.values())


def drop_repeated_rows(files: list[Records]) -> None:
    """Where a file opens with a stretch of another's rows, leave that stretch out of it.

    Rows with no id can be equal by chance, but not several in turn whose run times differ.
    """
    files = [file for file in files if len(file.rows) >= _OPENING_ROWS]
    if len(files) < 2:
        return
    hashes = [
        file.rows.drop("line", "running", strict=False).hash_rows().to_numpy() for file in files
    ]
    stretches = [_stretch_hashes(of_file) for of_file in hashes]
    openings = np.array([of_file[0] for of_file in stretches])
    places: dict[int, list[tuple[int, int]]] = {}
    for number, of_file in enumerate(stretches):
        for row in pl.Series(of_file).is_in(pl.Series(openings).implode()).arg_true():
            places.setdefault(of_file[row], []).append((number, row))
    dropped = [0] * len(files)
    for number, file in reversed(list(enumerate(files))):
        if file.rows["elapsed"].head(_OPENING_ROWS).n_unique() < _LEAST_DIFFERENT_TIMES:
            continue
        for other, row in places[openings[number]]:
            if other != number and row >= dropped[other]:
                shared = _shared_length(hashes[number], hashes[other][row:])
                dropped[number] = max(dropped[number], shared)
        file.skip(pl.int_range(pl.len()) < dropped[number], LISTED_TWICE)


def drop_repeated_ids(records: Records, *, is_one_file: bool) -> None:
    """Keep the longest record of each run: a job that was running in one export ends in another."""
    if "id" not in records or (is_one_file and not _repeats_ids(records)):
        return
    run = [name for name in ("id", "start") if name in records]
    best = pl.col("elapsed").fill_null(-1).rank("ordinal", descending=True).over(run) == 1
    records.skip(pl.col("id").is_not_null() & ~best, LISTED_TWICE)
    if "start" in records and not is_one_file:  # as when it is cached in a later trace
        is_dated = pl.col("start").is_not_null()
        records.skip(
            pl.col("id").is_not_null() & ~is_dated & is_dated.any().over("id"), LISTED_TWICE
        )


def _repeats_ids(records: Records) -> bool:
    """A look at a sample, since comparing all ids would take longer than reading them."""
    ids = records.rows["id"]
    sample = ids.gather_every(len(ids) // _SAMPLED_IDS + 1).drop_nulls().unique()
    return "start" in records and ids.is_in(sample.implode()).sum() > len(sample)


def _stretch_hashes(rows: np.ndarray) -> np.ndarray:
    """One number for each stretch of `_OPENING_ROWS` rows."""
    weights = np.arange(1, 2 * _OPENING_ROWS, 2, dtype=np.uint64)
    return np.lib.stride_tricks.sliding_window_view(rows, _OPENING_ROWS) @ weights


def _shared_length(one: np.ndarray, other: np.ndarray) -> int:
    length = min(len(one), len(other))
    return int(np.append(one[:length] != other[:length], True).argmax())
