"""Fit a thrown ball's height, with error bars, and put the equation, its coefficients and a figure in a paper.

The measurements are simulated: see data/simulate.py.

Usage: python examples/fit_error_bars.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import symciper

PAPER = r"""\documentclass{article}
\usepackage{amsmath, graphicx}
\begin{document}
The simulated heights follow
\begin{equation} \input{equation} \end{equation}
\begin{center} \input{coefficients} \end{center}
\begin{center} \includegraphics[width=0.8\linewidth]{throw.pdf} \end{center}
\end{document}
"""

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
table = symciper.read_table(Path(__file__).parent / "data" / "throw.csv")

found = symciper.discover(table, "h", sigma="error")
model = found.best

figure, (above, below) = plt.subplots(2, sharex=True, height_ratios=(5, 2), figsize=(5, 4.5), layout="constrained")
symciper.plot.fit(found, ax=above).set(xlabel="", ylabel="h (m)")
symciper.plot.residuals(found, ax=below).set(xlabel="t (s)", ylabel="residual / σ")
figure.savefig(folder / "throw.pdf")
plt.close(figure)

(folder / "equation.tex").write_text(model.to_latex(), encoding="utf-8")
(folder / "coefficients.tex").write_text(model.summary().to_latex(), encoding="utf-8")
(folder / "paper.tex").write_text(PAPER, encoding="utf-8")

print(model.summary())
print(f"\nWrote paper.tex and its three parts in {folder.resolve()}")
