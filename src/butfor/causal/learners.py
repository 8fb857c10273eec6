"""Regressions of a node on its parents, for its mean or for the probability of each value.

A learner takes the parents' variables, their numbers and the target, and returns a function of the
parents' numbers. A learner of probabilities also takes the number of classes.

These differ from ``butfor.learning``, which predicts only the people in its sample. A mechanism
must predict twins whom nobody has seen, and give the same answer in a batch of any size.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from butfor.arrays import Codes, Floats
from butfor.causal.design import CategoricalParent, Design, between_knots, knots_of, ridge
from butfor.causal.variables import CausalVariable
from butfor.tables import distinct_sorted

Parents = tuple[CausalVariable, ...]
Predictor = Callable[[Floats], Floats]
MeanLearner = Callable[[Parents, Floats, Floats], Predictor]
ProbabilityLearner = Callable[[Parents, Floats, Codes, int], Predictor]

# No value is impossible, so every person's noise can be recovered.
LEAST_PROBABILITY = 1e-9
# Without some penalty, a logistic fit diverges where a parent separates the classes.
LEAST_LOGISTIC_PENALTY = 0.01
# scikit-learn's boosted trees take categories of at most 255 levels.
MOST_BOOSTED_LEVELS = 250
# These three are judgements that trade closeness of fit against time.
MOST_NEWTON_COEFFICIENTS = 150
SCALING_SWEEPS = 5
MOST_SCALED_CELLS = 250


def least_squares(
    variables: Parents, parents: Floats, target: Floats, *, curved: bool
) -> Predictor:
    design = Design.of(variables, parents, curved=curved)
    return partial(design.times, coefficients=ridge(*design.matrix(parents), target))


def logistic(
    variables: Parents, parents: Floats, classes: Codes, count: int, *, curved: bool
) -> Predictor:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    design = Design.of(variables, parents, curved=curved)
    distinct, people = _distinct(np.vstack([parents, classes]))
    features, penalties = design.matrix(distinct[:-1])
    present = np.unique(classes)
    coefficients = np.zeros((len(penalties), count))
    coefficients[0] = np.log(LEAST_PROBABILITY)
    coefficients[0, present] = 0
    if len(present) > 1:
        if len(penalties) * (len(present) - 1) <= MOST_NEWTON_COEFFICIENTS:
            model = LogisticRegression(solver="newton-cholesky", fit_intercept=False)
            # scikit-learn has one penalty for all features; stretching a feature lightens its own.
            stretch = np.maximum(penalties, LEAST_LOGISTIC_PENALTY) ** -0.5
        else:  # stretched features would take conjugate gradients three times as long
            model = LogisticRegression(solver="newton-cg", fit_intercept=False, tol=3e-4)
            stretch = np.ones(len(penalties))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(features * stretch, distinct[-1], sample_weight=people)
        coefficients[:, present[-len(model.coef_) :]] = (model.coef_ * stretch).T
    return partial(_softmax, design, coefficients)


def _distinct(columns: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """Merge the people who are alike in everything, and count them."""
    examples, kinds = distinct_sorted(*columns[::-1])
    return columns[:, examples], np.bincount(kinds)


def _softmax(design: Design, coefficients: Floats, parents: Floats) -> Floats:
    logits = design.times(parents, coefficients)
    return _normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))


def _normalised(odds: Floats) -> Floats:
    odds /= odds.sum(axis=1, keepdims=True)
    return np.maximum(odds, LEAST_PROBABILITY, out=odds)


def log_linear(variables: Parents, parents: Floats, classes: Codes, count: int) -> Predictor:
    """Fit hundreds of classes, letting each parent's level multiply each class's odds.

    It is fitted by iterative scaling on a table of counts, where a solver would take minutes. One
    pseudo-count in each cell pulls the factors of rare classes towards 1.
    """
    design = Design.of(variables, parents, curved=True)
    cells = _cells(design, parents)
    distinct, people = _distinct(np.array([cell for cell, _ in cells]))
    base = np.bincount(classes, minlength=count) / len(classes)
    factors = [np.ones((size, count)) for _, size in cells]
    expected = np.outer(people, base).astype(np.float32)
    for _ in range(SCALING_SWEEPS):
        for (cell, size), level, factor in zip(cells, distinct, factors, strict=True):
            seen = np.bincount(cell * count + classes, minlength=size * count).reshape(size, count)
            members = (level == np.arange(size)[:, None]).astype(np.float32)
            step = (seen + 1) / (members @ expected + factor)
            factor *= step
            expected *= step.astype(np.float32)[level]
            expected *= (people / expected.sum(axis=1)).astype(np.float32)[:, None]
    return partial(_multiplied, design, base, factors)


def _cells(design: Design, parents: Floats) -> list[tuple[Codes, int]]:
    return [
        axis.cells(values, MOST_SCALED_CELLS if isinstance(axis, CategoricalParent) else 12)
        for axis, values in zip(design.axes, parents, strict=True)
    ]


def _multiplied(design: Design, base: Floats, factors: list[Floats], parents: Floats) -> Floats:
    odds = np.tile(base, (parents.shape[1], 1))
    for (cell, _), factor in zip(_cells(design, parents), factors, strict=True):
        odds *= factor[cell]
    return _normalised(odds)


def single_index(
    variables: Parents, parents: Floats, classes: Codes, count: int, *, curved: bool
) -> Predictor:
    """Fit ordered classes by their shares among the people with a similar expected class."""
    index = least_squares(variables, parents, classes.astype(np.float64), curved=curved)
    expected = index(parents)
    knots = knots_of(expected, int(np.clip(len(classes) ** 0.5 / 5, 2, 40)))
    table = np.zeros(len(knots) * count)
    for knot, weight in between_knots(np.clip(expected, knots[0], knots[-1]), knots).terms:
        weights = np.broadcast_to(weight, len(classes))
        table += np.bincount(knot * count + classes, weights, minlength=len(table))
    return partial(_interpolated, index, knots, _normalised(table.reshape(len(knots), count)))


def _interpolated(index: Predictor, knots: Floats, table: Floats, parents: Floats) -> Floats:
    expected = np.clip(index(parents), knots[0], knots[-1])
    probabilities = np.zeros((len(expected), table.shape[1]))
    for knot, weight in between_knots(expected, knots).terms:
        probabilities += table[knot] * np.reshape(weight, (-1, 1))
    return probabilities


def estimated_mean(
    estimator: Any, variables: Parents, parents: Floats, target: Floats
) -> Predictor:
    """Fit the user's scikit-learn regressor or, if None, boosted trees."""
    model, features = _fitted(estimator, "Regressor", variables, parents, target)
    return partial(_predicted, model, features)


def estimated_probabilities(
    estimator: Any, variables: Parents, parents: Floats, classes: Codes, count: int
) -> Predictor:
    """Fit the user's scikit-learn classifier or, if None, boosted trees."""
    present, dense = np.unique(classes, return_inverse=True)
    model, features = _fitted(estimator, "Classifier", variables, parents, dense)
    return partial(_predicted_probabilities, model, features, present, count)


def _fitted(
    estimator: Any, task: str, variables: Parents, parents: Floats, target: NDArray[Any]
) -> tuple[Any, Callable[[Floats], Any]]:
    from sklearn import clone, ensemble

    features: Callable[[Floats], Any]
    if estimator is None:
        design = Design.of(variables, parents, curved=False)
        features = partial(_tree_features, design)
        model = getattr(ensemble, f"HistGradientBoosting{task}")(
            max_iter=60,
            learning_rate=0.15,
            max_leaf_nodes=16,
            min_samples_leaf=40,
            l2_regularization=1.0,
            early_stopping=False,
            categorical_features=[isinstance(axis, CategoricalParent) for axis in design.axes],
        )
    else:
        features, model = partial(_named_features, variables), clone(estimator)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, 0)).fit(features(parents), target), features


def _tree_features(design: Design, parents: Floats) -> Floats:
    return np.column_stack(
        [
            axis.cells(values, MOST_BOOSTED_LEVELS)[0]
            if isinstance(axis, CategoricalParent)
            else values
            for axis, values in zip(design.axes, parents, strict=True)
        ]
    ).astype(np.float64)


def _named_features(variables: Parents, parents: Floats) -> pd.DataFrame:
    """Give each number under its own name, and a 0/1 column for each level after the first."""
    features = {}
    for variable, values in zip(variables, parents, strict=True):
        if not variable.levels:
            features[variable.name] = values
        for place, level in enumerate(variable.levels[1:], start=1):
            features[f"{variable.name}_{level}"] = (values == place).astype(np.float64)
    return pd.DataFrame(features)


def _predicted(model: Any, features: Callable[[Floats], Any], parents: Floats) -> Floats:
    return np.asarray(model.predict(features(parents)), dtype=np.float64).ravel()


def _predicted_probabilities(
    model: Any, features: Callable[[Floats], Any], present: Codes, count: int, parents: Floats
) -> Floats:
    probabilities = np.zeros((parents.shape[1], count))
    probabilities[:, present] = model.predict_proba(features(parents))[:, : len(present)]
    return _normalised(probabilities)
