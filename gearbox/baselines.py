"""The paper's statistics and ten classical models."""

import warnings

import numpy as np
from jaxtyping import Float
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier


def statistics(windows: Float[np.ndarray, "windows samples"]) -> Float[np.ndarray, "windows 11"]:
    """Min, max, mean, deviation, variance, autocorrelation, three quartiles, skewness and entropy.

    The paper only names them. We take a lag of 1, and a histogram of 32 bins for the entropy.
    """
    x = np.asarray(windows, float)
    centred = x - x.mean(axis=1, keepdims=True)
    autocorrelation = (centred[:, 1:] * centred[:, :-1]).sum(axis=1) / (centred**2).sum(axis=1)
    entropy = [stats.entropy(np.histogram(row, 32)[0]) for row in x]
    moments = [x.min(axis=1), x.max(axis=1), x.mean(axis=1), x.std(axis=1), x.var(axis=1)]
    quartiles = np.quantile(x, [0.25, 0.5, 0.75], axis=1)
    return np.column_stack([*moments, autocorrelation, *quartiles, stats.skew(x, axis=1), entropy])


def classical_models(seed: int = 0) -> dict[str, BaseEstimator]:
    """scikit-learn's defaults, since the paper gives no settings."""
    return {
        "k-nearest-neighbours": KNeighborsClassifier(),
        "linear-svm": SVC(kernel="linear"),
        "rbf-svm": SVC(),
        "gaussian-process": GaussianProcessClassifier(),
        "decision-tree": DecisionTreeClassifier(random_state=seed),
        "random-forest": RandomForestClassifier(random_state=seed),
        "perceptron": MLPClassifier(random_state=seed),
        "adaboost": AdaBoostClassifier(random_state=seed),
        "naive-bayes": GaussianNB(),
        "qda": QuadraticDiscriminantAnalysis(reg_param=1e-3),  # std and variance are collinear
    }


def class_scores(
    model: BaseEstimator, x: np.ndarray, labels: np.ndarray, test: np.ndarray
) -> Float[np.ndarray, "test classes"]:
    """Fit on standardised columns. An SVM has no probabilities, so its margin is squashed."""
    pipeline = make_pipeline(StandardScaler(), model)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        pipeline.fit(x.reshape(len(x), -1), labels)
    test = test.reshape(len(test), -1)
    if isinstance(model, SVC):
        second = stats.logistic.cdf(pipeline.decision_function(test))
        return np.column_stack([1 - second, second])
    return pipeline.predict_proba(test)
