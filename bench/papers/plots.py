"""The plots of docs/experiments.md."""

import matplotlib.pyplot as plt
import polars as pl

from bench.timing import PROJECT_ROOT

_STYLES = {
    "time": ("#999999", "v"),
    "navigation": ("#CC79A7", "^"),
    "smart-sra": ("#0072B2", "o"),
    "complete-sra": ("#D55E00", "s"),
    "lsra-time": ("#E69F00", "x"),
    "lsra-node": ("#009E73", "D"),
    "lsra-hybrid": ("#56B4E9", "P"),
    "auto": ("#000000", "*"),
}


def plot_method_scores(name, panels):
    """Draw a line per method in each panel: (title, scores, x column, x label, y column)."""
    figure, axes = plt.subplots(
        1, len(panels), figsize=(3.3 * len(panels) + 1.3, 3.3), sharey=True, layout="constrained"
    )
    for axis, (title, scores, x_column, label, y_column) in zip(axes, panels, strict=True):
        for method, (color, marker) in _STYLES.items():
            means = scores.filter(method=method).group_by(x_column).agg(pl.mean(y_column)).sort(x_column)
            axis.plot(
                means[x_column], means[y_column], color=color, marker=marker, markersize=4, label=method
            )
        ticks = means[x_column].to_list()
        axis.set(title=title, xlabel=label, xscale="log", ylim=(-0.02, 1.02))
        axis.set_xticks(ticks, [f"{tick:.5f}".rstrip("0").rstrip(".") for tick in ticks], fontsize=8)
        axis.tick_params("x", labelrotation=45 if x_column == "support" else 0)
        axis.minorticks_off()
        axis.xaxis.set_inverted(x_column == "support")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    _save_figure(figure, name)


def plot_similarity_curves(name, tests):
    """Draw S against λ for each rule, given {title: {rule: [S for λ = 0…5]}}."""
    figure, axes = plt.subplots(1, len(tests), figsize=(8.6, 3.3), sharey=True, layout="constrained")
    for axis, (title, rows) in zip(axes, tests.items(), strict=True):
        for (rule, scores), (color, marker) in zip(rows.items(), list(_STYLES.values())[1:], strict=False):
            axis.plot(scores, color=color, marker=marker, markersize=4, label=rule)
        axis.set(title=title, xlabel="λ")
    axes[0].set_ylabel("S")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    _save_figure(figure, name)


def _save_figure(figure, name):
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(axis="y", alpha=0.3)
    figure.savefig(PROJECT_ROOT / "docs" / "plots" / f"{name}.png", dpi=100, metadata={"Software": None})
