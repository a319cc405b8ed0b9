import numpy as np
import pytest
from sklearn.cluster import KMeans

from app.vision.learn.kmeans import kmeans, nearest


def test_planted_clusters_are_recovered_far_from_the_origin():
    rng = np.random.default_rng(0)
    truth = 10_000 + rng.uniform(0, 100, (12, 16))
    found = kmeans(truth.repeat(400, axis=0) + rng.normal(size=(4800, 16)), 12)
    assert np.abs(found.centres[found.labels[::400]] - truth).max() < 0.3
    assert found.distortion == pytest.approx(16, rel=0.05)


def test_it_is_as_tight_as_scikit_learn_and_repeatable():
    samples = np.random.default_rng(1).integers(0, 256, (5000, 3), np.uint8)
    found = kmeans(samples, 20, seed=3)
    assert found.distortion * 5000 < 1.03 * KMeans(20, random_state=0).fit(samples).inertia_
    assert np.array_equal(found.centres, kmeans(samples, 20, seed=3).centres)


def test_few_distinct_values_give_as_many_clusters_however_rare():
    samples = np.full((100_000, 3), 200, np.uint8)
    assert len(kmeans(samples, 5).centres) == 1
    samples[7], samples[9] = 0, 90
    found = kmeans(samples, 5)
    assert len(found.centres) == 3
    assert np.allclose(found.centres[found.labels], samples, atol=1e-3)


def test_nearest_agrees_with_plain_distances():
    rng = np.random.default_rng(2)
    samples, centres = rng.normal(size=(1500, 8)), rng.normal(size=(300, 8))
    assert np.array_equal(nearest(samples, centres), np.linalg.norm(samples[:, None] - centres, axis=2).argmin(axis=1))
    assert len(nearest(samples[:0], centres)) == 0
