"""Draw the README's chart from the table in docs/benchmarks.md, so that the two cannot disagree."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
SHOWN = {
    "kmeans-16d": "k-means, 1M x 16, k = 100",
    "lloyd-768d": "Lloyd, 100k x 768, k = 1,024",
    "kmeans-small": "k-means, 5k x 8, k = 8",
    "gaussians-2d": "Gaussian mixture, 1M x 2",
    "dbscan-2d": "DBSCAN, 1M x 2",
    "hdbscan": "HDBSCAN, 500k x 2",
    "hdbscan-wide": "HDBSCAN, 12k x 384",
    "neighbours-wide": "16 neighbours, 40k x 384",
    "topics": "Topics, 100k x 256",
    "linkage-ward-2d": "Ward, 20k x 2",
    "linkage-single": "Single linkage, 1M x 3",
}


def main():
    lines = (DOCS / "benchmarks.md").read_text("utf-8").splitlines()
    rows = {cells[0]: cells for line in lines if (cells := line.strip("| ").split(" | "))}
    leads = [float(rows[name][4].rstrip("x")) for name in SHOWN]
    peers = [rows[name][3].split()[0] for name in SHOWN]
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(SHOWN.values()), [lead - 1 for lead in leads], left=1, color="#2b6cb0")
    ax.bar_label(
        bars, [f"{lead:g}x {peer}" for lead, peer in zip(leads, peers, strict=True)], padding=4
    )
    ax.set(
        xscale="log", xlim=(1, 4 * max(leads)), xlabel="Times as fast as the fastest other library"
    )
    ax.set_xticks([1, 2, 5, 10, 20, 50, 100], ["1", "2", "5", "10", "20", "50", "100"])
    ax.minorticks_off()
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images/speed.png", dpi=110)


if __name__ == "__main__":
    main()
