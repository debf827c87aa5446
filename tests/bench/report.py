"""The results, as Markdown tables."""

from dataclasses import dataclass
from statistics import geometric_mean

from cases import (COLUMNAR, COLUMNAR_LABELLED, DUCKDB, DUCKDB_TABLE, FASTER_PEER, MAWK, PARQUET,
                   POLARS, ZCAT, Case)
from trials import Figure

CRIDFS = "cridfs"
FLOOR = "wc -l"
OTHER_CASE = "other case"
SIDES = [FLOOR, CRIDFS, POLARS, DUCKDB, DUCKDB_TABLE, ZCAT, MAWK, OTHER_CASE]


@dataclass(frozen=True)
class Result:
    seconds: dict[str, float]  # for each side that was timed
    relative_size: float  # of its file to that of the other case


Results = dict[str, Result]  # by the case's name


def verdict(case: Case, results: Results) -> list[str]:
    own = results[case.name].seconds
    target = f"at most {1 / case.speedup:g}x"
    if isinstance(case.against, Case):
        speedup = own[OTHER_CASE] / own[CRIDFS]
        if case.per_byte:
            speedup *= results[case.name].relative_size
        what = "time per byte" if case.per_byte else "time"
        ratio = f"{1 / speedup:.2f}x the {what} of {case.against.name.partition(':')[0]}"
    elif case.against == ZCAT:
        speedup = own[ZCAT] / own[CRIDFS]
        ratio = f"{1 / speedup:.2f}x the time of {ZCAT}"
    else:
        peer = case.against
        if peer in (FASTER_PEER, PARQUET):
            peer = POLARS if own[POLARS] < own[DUCKDB] else DUCKDB
        speedup = own[peer] / own[CRIDFS]
        ratio = f"{speedup:.2f}x as fast as {peer}"
        target = f"at least {case.speedup:g}x"
    return [ratio, target, "met" if speedup >= case.speedup else "MISSED"]


def table(cases: list[Case], results: Results) -> str:
    rows = [["case", *(f"{side}, ms" for side in SIDES), "ratio", "target", "result"]]
    for case in cases:
        seconds = results[case.name].seconds
        times = [f"{seconds[side] * 1000:.1f}" if side in seconds else "" for side in SIDES]
        rows.append([case.name, *times, *verdict(case, results)])
    return markdown(rows)


def columnar_figures(results: Results) -> list[Figure]:
    """What the cases against Parquet say together, where they have all been run."""
    def mean(cases: list[Case], side: str) -> float:
        return 1000 * geometric_mean(results[case.name].seconds[side] for case in cases)

    figures = [Figure(f"geometric mean, {name}", "ms", mean(cases, CRIDFS),
                      mean(cases, DUCKDB_TABLE), DUCKDB_TABLE, 1)
               for name, cases in (("no labels", COLUMNAR), ("labels", COLUMNAR_LABELLED))
               if all(case.name in results for case in cases)]
    return figures + [
        Figure(labelled.name, "ms", mean([labelled], CRIDFS), mean([plain], CRIDFS), "no labels", 2)
        for plain, labelled in zip(COLUMNAR, COLUMNAR_LABELLED)
        if "lookup" in plain.name and plain.name in results and labelled.name in results]


def trial_verdict(figure: Figure) -> list[str]:
    if figure.target is None:
        return ["none", ""]
    return [f"at {'least' if figure.at_least else 'most'} {figure.target:.3g}x",
            "met" if figure.is_met else "MISSED"]


def trial_table(figures: list[Figure]) -> str:
    rows = [["trial", "figure", "reference", "ratio", "target", "result"]]
    for figure in figures:
        rows.append([figure.name, f"{figure.value:.1f} {figure.unit}",
                     f"{figure.reference:.1f} {figure.unit} ({figure.against})",
                     f"{figure.ratio:.2f}x", *trial_verdict(figure)])
    return markdown(rows)


def markdown(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
