"""The results, as a Markdown table."""

from cases import DUCKDB, FASTER_PEER, POLARS, Case

CRIDFS = "cridfs"
FLOOR = "wc -l"
SIDES = [FLOOR, CRIDFS, POLARS, DUCKDB]

Results = dict[str, dict[str, float]]  # seconds, by the case's name and then by side


def verdict(case: Case, results: Results) -> list[str]:
    own = results[case.name]
    if isinstance(case.against, Case):
        speedup = results[case.against.name][CRIDFS] / own[CRIDFS]
        ratio = f"{1 / speedup:.2f}x the time of {case.against.name.partition(':')[0]}"
        target = f"at most {1 / case.speedup:g}x"
    else:
        peer = case.against
        if peer == FASTER_PEER:
            peer = POLARS if own[POLARS] < own[DUCKDB] else DUCKDB
        speedup = own[peer] / own[CRIDFS]
        ratio = f"{speedup:.2f}x as fast as {peer}"
        target = f"at least {case.speedup:g}x"
    return [ratio, target, "met" if speedup >= case.speedup else "MISSED"]


def table(cases: list[Case], results: Results) -> str:
    rows = [["case", *(f"{side}, ms" for side in SIDES), "ratio", "target", "result"]]
    for case in cases:
        times = [f"{results[case.name][side] * 1000:.1f}" for side in SIDES]
        rows.append([case.name, *times, *verdict(case, results)])
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
