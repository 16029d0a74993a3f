"""The experiment of the CIPER paper: its Tables 2 and 3, redone.

    python examples/benchmarks/paper.py FOLDER [--sets housing quake]

FOLDER holds the paper's 13 data sets as autoprice.csv and so on, each with its target last. Errors are ten-fold root
relative squared errors. The search space and the equations are those of a search of all rows.
"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from common import geometric_mean, parser, print_table, read_numbers, run_all, ten_folds
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

import symciper


class Figures(NamedTuple):
    errors: tuple[float, ...]  # ad-hoc, proper, regression tree, model tree
    space: int
    adhoc: tuple[int, int, int]  # size, length, degree
    proper: tuple[int, int, int]


# From Pečkov, Todorovski and Džeroski, "Proper versus ad-hoc MDL principle for polynomial regression".
PUBLISHED = {
    "autoprice": Figures((0.4012, 0.4434, 0.5382, 0.3676), 3138, (5, 5, 2), (2, 5, 5)),
    "basketball": Figures((0.7959, 0.8279, 0.9139, 0.7959), 480, (3, 2, 1), (3, 4, 3)),
    "bodyfat": Figures((0.1679, 0.1393, 0.3201, 0.1612), 5583, (8, 11, 3), (4, 4, 2)),
    "cal-housing": Figures((0.5386, 0.6004, 0.5161, 0.4874), 3595, (24, 81, 17), (8, 7, 1)),
    "elusage": Figures((0.5216, 0.4083, 0.6948, 0.5755), 274, (3, 3, 2), (3, 3, 2)),
    "fried-delve": Figures((0.3196, 0.4176, 0.3566, 0.2766), 4569, (7, 7, 2), (7, 7, 2)),
    "house-8l": Figures((0.6159, 0.682, 0.627, 0.5954), 7394, (35, 163, 13), (5, 13, 4)),
    "housing": Figures((0.4205, 0.4785, 0.505, 0.4177), 9853, (15, 32, 4), (8, 9, 2)),
    "kin-8nm": Figures((0.6025, 0.8054, 0.6864, 0.606), 73, (13, 16, 2), (3, 2, 1)),
    "mbagrade": Figures((0.9167, 1.0, 1.0104, 0.9167), 114, (3, 2, 1), (1, 0, 0)),
    "pw-linear": Figures((0.6273, 0.5177, 0.5713, 0.3236), 5900, (10, 12, 2), (6, 5, 1)),
    "quake": Figures((1.0, 1.0, 1.0051, 1.0017), 42, (2, 1, 1), (1, 0, 0)),
    "vineyard": Figures((0.7312, 0.7197, 0.8489, 0.8605), 235, (4, 4, 2), (2, 4, 4)),
}


def best(score, X, y):
    return symciper.ciper(X, y, score=score, progress=False).best


def tree(X, y):
    """Return a regression tree whose leaves are as large as three inner folds advise."""
    return GridSearchCV(DecisionTreeRegressor(random_state=0), {"min_samples_leaf": [4, 10, 25, 60]}, cv=3).fit(X, y)


def own_tree(X, y):
    return symciper.discover(X, y, language="tree", progress=False).best


def trial(path):
    """Return a set's figures, and its searches by the proper score with and without pruning."""
    X, y = read_numbers(path)
    errors = tuple(ten_folds(fit, X, y)[0] for fit in (partial(best, "adhoc"), partial(best, "proper"), tree, own_tree))
    pruned, unpruned = (symciper.ciper(X, y, prune=prune, progress=False) for prune in (True, False))
    shapes = ((m.size + 1, m.length, m.degree) for m in (best("adhoc", X, y), pruned.best))
    figures = Figures(errors, len(pruned.lattice.graph), *shapes)
    return figures, pruned.stats.fitted, unpruned.stats.fitted, pruned.best.terms == unpruned.best.terms


def main():
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path)
    arguments.add_argument("--sets", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    given = arguments.parse_args()
    outcomes = run_all(trial, [(given.folder / f"{name}.csv",) for name in given.sets], given.jobs)
    errors, shapes, ratios = [], [], []
    for name, (ours, pruned, unpruned, same) in zip(given.sets, outcomes, strict=True):
        theirs = PUBLISHED[name]
        pairs = list(zip(ours.errors, theirs.errors, strict=True))
        ratios.append([own / published for own, published in pairs])
        space, fits = f"{ours.space:,} ({theirs.space:,})", (f"{pruned:,}", f"{unpruned:,}{'' if same else ' †'}")
        errors.append([name, *("{:.3f} ({:.3f})".format(*pair) for pair in pairs), space, *fits])
        shapes.append(
            [name, *("{}, {}, {}".format(*s) for s in (ours.adhoc, theirs.adhoc, ours.proper, theirs.proper))]
        )
    errors.append(["Ratio to the paper", *(f"{geometric_mean(r):.2f}" for r in zip(*ratios, strict=True)), "", "", ""])
    heads = "Ad-hoc", "Proper", "Tree", "Model tree", "Search space", "Fits, pruned", "Unpruned"
    print_table(["Ours (the paper's)", *heads], errors)
    print_table(["Size, length, degree", "Ad-hoc", "The paper's", "Proper", "The paper's"], shapes)
    if not all(same for *_, same in outcomes):
        print("\n† Pruning changed the equation.")


if __name__ == "__main__":
    main()
