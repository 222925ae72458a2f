"""The race as a bar chart."""

from pathlib import Path

from .race import Result, Settings
from .report import on_threads, processor, title_of
from .worker import GRAFT

COLOURS = {
    GRAFT: "#d9480f",
    "onnxruntime": "#495057",
    "openvino": "#74a9cf",
    "ncnn": "#a1c99b",
    "mnn": "#bcb3d8",
}


def draw(settings: Settings, results: list[Result], target: Path) -> None:
    """One panel for each thread count. Speeds are relative to the fastest peer's."""
    import matplotlib
    from matplotlib.figure import Figure

    runtimes = [GRAFT, *settings.peers]
    width = 0.84 / len(runtimes)
    size = (max(6, 0.85 * len(results)), 0.8 + 2.3 * len(settings.threads))
    chart = Figure(figsize=size, layout="constrained")
    panels = chart.subplots(len(settings.threads), sharex=True, sharey=True, squeeze=False)[:, 0]
    for panel, threads in zip(panels, settings.threads, strict=True):
        fastest = [min(r.best(peer, threads) for peer in settings.peers) for r in results]
        for slot, runtime in enumerate(runtimes):
            offset = (slot - (len(runtimes) - 1) / 2) * width
            bars = panel.bar(
                [place + offset for place in range(len(results))],
                [best / r.best(runtime, threads) for best, r in zip(fastest, results, strict=True)],
                width,
                color=COLOURS[runtime],
                label=title_of(runtime),
            )
            if runtime == GRAFT:
                panel.bar_label(bars, fmt="%.2f", fontsize=8)
        panel.axhline(1, color="black", linewidth=0.6)
        panel.set_ylabel(on_threads(threads))
        panel.margins(x=0.01, y=0.1)
        panel.spines[["top", "right"]].set_visible(False)
    names = [result.model for result in results]
    panels[-1].set_xticks(range(len(results)), names, rotation=20, fontsize=9)
    chart.suptitle(f"Speed over the fastest other runtime's, in float32 ({processor()})")
    chart.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=len(runtimes),
        frameon=False,
    )
    unstamped = {"Date": None, "Creator": None} if target.suffix == ".svg" else None
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "graft"}):
        chart.savefig(target, metadata=unstamped)
