"""Draw docs/performance.svg from the tables in docs/performance.md."""

import re
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"


def ratios_by_table() -> dict[str, list[float]]:
    """The ratios of each table that ends with a geometric mean, under a title with its peer."""
    found = {}
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    for section in page.split("\n### ")[1:]:
        if against := re.search(r"^Against (.*?): geometric mean", section, re.MULTILINE):
            title, *lines = section.splitlines()
            header, _, *rows = (re.split(r"\s*\|\s*", line) for line in lines if line[:1] == "|")
            column = header.index("Ratio")
            found[f"{title} ({against[1]})"] = [float(row[column]) for row in rows]
    return found


def main() -> None:
    """A dot for each case, and a bar at each table's geometric mean."""
    tables = ratios_by_table()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenferro", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 0.27 * len(tables) + 0.9), layout="constrained")
    for place, ratios in enumerate(tables.values()):
        axes.plot(ratios, [place] * len(ratios), "o", color="#4477aa", alpha=0.4, markersize=4)
        axes.plot(statistics.geometric_mean(ratios), place, "|", color="black", markersize=13)
    axes.axvline(1, color="#cc3311", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.03, 0.1, 0.25, 0.5, 1, 2]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.set_yticks(range(len(tables)), list(tables))
    axes.invert_yaxis()
    axes.set_xlabel("Our time over the peer's: left of 1 is faster")
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
