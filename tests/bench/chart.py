"""The cases with labels against the peers' own formats, as a bar chart in SVG."""

from html import escape

from cases import COLUMNAR_LABELLED, DUCKDB, DUCKDB_TABLE, POLARS
from report import CRIDFS, Results

COLOURS = {CRIDFS: "#0b6e4f", POLARS: "#8fa9c9", DUCKDB: "#d9b36c", DUCKDB_TABLE: "#a8732a"}
LEGEND = {CRIDFS: "cridfs on CSV", POLARS: "Polars on Parquet", DUCKDB: "DuckDB on Parquet",
          DUCKDB_TABLE: "DuckDB's own table"}
WIDTH, LEFT, LONGEST = 820, 290, 450
TOP, BAR, GAP = 58, 12, 12


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, side: str) -> str:
    return (f'<rect x="{x:.0f}" y="{y:.0f}" width="{max(width, 1):.1f}" height="{BAR - 2}" '
            f'fill="{COLOURS[side]}"/>')


def svg(results: Results, caption: str) -> str:
    times = {case.name.removeprefix("parquet-labels-"): results[case.name].seconds
             for case in COLUMNAR_LABELLED if case.name in results}
    longest = max((seconds[side] for seconds in times.values() for side in COLOURS), default=1)
    step = len(COLOURS) * BAR + GAP
    height = TOP + len(times) * step
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
             'font-family="sans-serif" font-size="12" fill="#222">',
             f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
             text(12, 20, f"Time to answer, with half of the rows hidden. {caption}")]
    for number, side in enumerate(COLOURS):
        x = LEFT - 60 + 140 * number
        parts += [bar(x, 32, BAR, side), text(x + BAR + 4, 41, LEGEND[side])]
    for row, (name, seconds) in enumerate(times.items()):
        top = TOP + row * step
        parts.append(text(LEFT - 8, top + 27, name, 'text-anchor="end"'))
        for number, side in enumerate(COLOURS):
            y, width = top + number * BAR, LONGEST * seconds[side] / longest
            parts += [bar(LEFT, y, width, side),
                      text(LEFT + width + 5, y + 9, f"{seconds[side] * 1000:,.0f} ms",
                           'font-size="10"')]
    return "\n".join([*parts, "</svg>\n"])
