import numpy as np
import pytest
from sklearn.decomposition import PCA

from app.vision.learn.pca import Pca, fit_pca


@pytest.mark.parametrize("shape", [(200, 30), (20, 300)])
def test_it_agrees_with_scikit_learn(shape):
    samples = 50 + np.random.default_rng(0).normal(size=shape) * np.geomspace(10, 0.1, shape[1])
    ours, theirs = fit_pca(samples, 5), PCA(5, whiten=True, svd_solver="full").fit(samples)
    assert np.allclose(ours.axes, theirs.components_, atol=1e-3)
    assert np.allclose(ours.variances / ours.total_variance, theirs.explained_variance_ratio_, rtol=1e-3)
    assert np.allclose(ours.project(samples, whiten=True), theirs.transform(samples), atol=1e-3)


def test_only_the_directions_that_the_samples_span_are_kept():
    rng = np.random.default_rng(1)
    samples = rng.normal(size=(10, 2)) @ rng.normal(size=(2, 40))
    pca = fit_pca(samples, 8)
    assert len(pca.axes) == 2
    assert np.allclose(pca.reconstruct(pca.project(samples)), samples, atol=1e-4)
    assert fit_pca(np.ones((3, 40)), 8).project(samples).shape == (10, 0)


def test_mismatched_arrays_are_refused():
    pca = fit_pca(np.eye(4), 2)
    with pytest.raises(ValueError, match="as long as its mean"):
        Pca(**dict(pca) | {"mean": pca.mean[:3]})


def test_a_few_components_of_many_agree_with_scikit_learn():
    samples = np.random.default_rng(0).normal(size=(400, 500)) / np.arange(1, 501) ** 0.5
    ours, theirs = fit_pca(samples, 5), PCA(5, svd_solver="full").fit(samples)
    np.testing.assert_allclose(np.abs((ours.axes * theirs.components_).sum(axis=1)), 1, atol=1e-4)
