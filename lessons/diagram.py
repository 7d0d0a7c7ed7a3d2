"""The picture of the LSTM cell in lesson 1. Its letters are those of rnn/cell.py."""

import matplotlib.pyplot as plt

# Each gate's place from the left, its function, its name, and its colour on the page of `trace`.
GATES = {
    "f": (2.0, "σ", "forget gate", "#0072b2"),
    "i": (3.9, "σ", "input gate", "#00805c"),
    "g": (5.8, "tanh", "candidate", "#a86b00"),
    "o": (7.7, "σ", "output gate", "#b0508a"),
}
MEMORY, MIDDLE, LAYERS, OUTPUT = 4.2, 2.9, 1.6, 0.4  # the heights of the picture's rows


def draw_cell():
    figure, axes = plt.subplots(figsize=(9.5, 4.8))
    axes.set(xlim=(-0.9, 11.7), ylim=(-0.9, 5.2), aspect="equal")
    axes.set_axis_off()
    axes.add_patch(plt.Rectangle((0.6, -0.05), 9.6, 5, color="#f2f4f7", zorder=0))

    def arrow(*points, colour="black", width=1.3, gap=13):
        """Along the points. It stops `gap` points short of the last, where a symbol stands."""
        axes.plot(*zip(*points[:-1], strict=True), color=colour, lw=width)
        style = {"arrowstyle": "-|>", "color": colour, "lw": width, "shrinkA": 0, "shrinkB": gap}
        axes.annotate("", points[-1], points[-2], arrowprops=style, zorder=1)

    def symbol(x, y, text, shape="circle", colour="black"):
        box = {"boxstyle": f"{shape},pad=0.3", "fc": "white", "ec": colour, "lw": 1.5}
        axes.text(x, y, text, ha="center", va="center", size=12, bbox=box, zorder=3)

    def label(x, y, text, colour="black", align="center", size=12):
        axes.text(x, y, text, ha=align, va="center", color=colour, size=size)

    for letter, (x, function, name, colour) in GATES.items():
        arrow((0.2, OUTPUT), (x, OUTPUT), (x, LAYERS))
        symbol(x, LAYERS, function, "square", colour)
        label(x + 0.15, LAYERS + 0.7, letter, colour, "left", 15)
        label(x + 0.1, LAYERS - 0.7, name, colour, "left", 9)
    arrow((1.2, -0.5), (1.2, OUTPUT), gap=0)
    label(1.2, -0.7, "x, the new row")
    label(0.1, OUTPUT, "h before", align="right")
    label(0.1, MEMORY, "c before", align="right")

    arrow((2.0, LAYERS), (2.0, MEMORY), colour=GATES["f"][3])
    arrow((3.9, LAYERS), (3.9, MIDDLE), (4.85, MIDDLE), colour=GATES["i"][3])
    arrow((5.8, LAYERS), (5.8, MIDDLE), (4.85, MIDDLE), colour=GATES["g"][3])
    arrow((7.7, LAYERS), (7.7, MIDDLE), (9.4, MIDDLE), colour=GATES["o"][3])
    arrow((4.85, MIDDLE), (4.85, MEMORY))
    arrow((0.2, MEMORY), (10.9, MEMORY), width=3, gap=0)
    arrow((9.4, MEMORY), (9.4, MIDDLE))
    arrow((9.4, MIDDLE), (9.4, OUTPUT), (10.9, OUTPUT), gap=0)
    for x, y in (2.0, MEMORY), (4.85, MIDDLE), (9.4, MIDDLE):
        symbol(x, y, "×")
    symbol(4.85, MEMORY, "+")
    symbol(9.4, 3.8, "tanh", "round")
    label(7.4, MEMORY + 0.35, "c = f * c + i * g")
    label(9.55, 1.3, "h = o * tanh(c)", align="left")
    label(11.0, MEMORY, "c", align="left", size=15)
    label(11.0, OUTPUT, "h", align="left", size=15)
    label(
        6.8, -0.6, "A square is a layer with weights. Rounded symbols work on each number.", size=9
    )
    return figure
