import cv2
import numpy as np
import pytest
from scipy.ndimage import correlate
from skimage import data
from skimage.feature import fisher_vector
from skimage.filters import gabor_kernel
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from app.vision.core.errors import InputError
from app.vision.describe.gabor import gabor_energy
from app.vision.describe.whole.codebook import BowOptions, CodebookOptions, describe_bow, train_codebook
from app.vision.describe.whole.eigen import (
    EigenOptions,
    EigenspaceOptions,
    describe_eigen,
    normalised,
    train_eigenspace,
)
from app.vision.describe.whole.fisher import Vocabulary
from app.vision.describe.whole.gist import GistOptions, describe_gist
from app.vision.describe.whole.local import Local, Sampling
from app.vision.learn.mixture import fit_mixture
from app.vision.learn.pca import Pca
from tests.vision.classify.made_up import no_progress, photo

FACES = (data.lfw_subset()[:100] * 255).astype(np.uint8)


def stripes(angle_deg, wavelength_px, side=128):
    y, x = np.indices((side, side))
    phase = (x * np.cos(np.radians(angle_deg)) - y * np.sin(np.radians(angle_deg))) * 2 * np.pi / wavelength_px
    return (128 + 60 * np.sin(phase)).astype(np.uint8)


def test_gabor_energy_agrees_with_scikit_image():
    image = np.random.default_rng(0).normal(size=(36, 60)).astype(np.float32)
    ours = gabor_energy(image, 6.0, 3.0, 6, 2)
    for orientation in (0, 1, 6):
        weights = gabor_kernel(1 / 6, -orientation * np.pi / 8, sigma_x=3, sigma_y=3, n_stds=6)
        theirs = np.hypot(correlate(image, weights.real), correlate(image, weights.imag))
        np.testing.assert_allclose(ours[orientation], theirs[1::3, 2::5].reshape(6, 2, 6, 2).mean((1, 3)), atol=1e-3)


def test_gist_finds_the_scale_direction_and_place_of_stripes():
    image = np.full((128, 128), 128, np.uint8)
    image[96:, 32:64] = stripes(45, 5.2)[:32, :32]
    energies = describe_gist(image, GistOptions()).energies()
    assert np.unravel_index(energies.argmax(), energies.shape) == (1, 2, 3, 1)


def test_a_mixture_recovers_planted_gaussians():
    rng = np.random.default_rng(0)
    samples = np.vstack([rng.normal((0, 0), (1, 2), (3000, 2)), rng.normal((5, 1), (1, 0.7), (1000, 2))])
    mixture = fit_mixture(samples.astype(np.float32), 2, 0)
    order = mixture.means[:, 0].argsort()
    np.testing.assert_allclose(mixture.weights[order], [0.75, 0.25], atol=0.02)
    np.testing.assert_allclose(mixture.means[order], [[0, 0], [5, 1]], atol=0.12)
    np.testing.assert_allclose(np.sqrt(mixture.variances[order]), [[1, 2], [1, 0.7]], atol=0.1)


def test_fisher_vectors_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    mixture = fit_mixture(rng.normal(size=(2000, 5)).astype(np.float32), 4, 0)
    as_it_is = Pca(mean=np.zeros(3, "f"), axes=np.eye(3, dtype="f"), variances=np.ones(3, "f"), total_variance=3)
    samples = rng.normal(0.3, 1.2, (600, 5)).astype(np.float32)
    local = Local(samples[:, :3].copy(), samples[:, 3:] + 0.5)
    ours = Vocabulary(space=as_it_is, mixture=mixture).fisher_vector(local)
    peer = GaussianMixture(4, covariance_type="diag")
    peer.weights_, peer.means_, peer.covariances_ = mixture.weights, mixture.means, mixture.variances
    peer.precisions_cholesky_ = mixture.variances**-0.5
    shifts, narrowings = fisher_vector(samples, peer, improved=True)[4:].reshape(2, 4, 5)
    theirs = np.hstack([shifts, -narrowings]).ravel()
    assert ours @ theirs / np.linalg.norm(theirs) > 0.999


def test_dense_descriptors_lie_where_their_places_say():
    image = np.full((256, 256), 100, np.uint8)
    image[176:208, 48:80] = 200
    for descriptor in ("sift", "hog"):
        descriptors, places = Sampling(descriptor=descriptor).describe(image)
        centre = np.average(places[:, :2], axis=0, weights=np.square(descriptors).sum(axis=1))
        np.testing.assert_allclose(centre * 256, (64, 192), atol=3)


def test_a_pyramid_counts_each_word_in_its_own_quarters():
    upright, level = stripes(0, 12, 256), stripes(90, 12, 256)
    codebook = train_codebook([photo(upright), photo(level)], CodebookOptions(words=2, gaussians=2), no_progress).model
    word = describe_bow(upright, codebook, BowOptions()).counts[0].argmax()
    counts = describe_bow(np.vstack([upright[:128], level[128:]]), codebook, BowOptions(pyramid=1)).counts
    assert (counts[0] == counts[1:].sum(axis=0)).all()
    np.testing.assert_allclose(counts[1:, word] / counts[1:].sum(axis=1), [1, 1, 0, 0], atol=0.06)
    look = codebook.words.looks[word].astype(float)
    assert look.mean(axis=0).std() > 5 * look.mean(axis=1).std()


def test_blank_images_give_a_codebook_of_one_word_or_a_message():
    blank = [photo(np.zeros((40, 40), np.uint8))]
    assert "only 1 distinct" in train_codebook(blank, CodebookOptions(), no_progress).notes[0]
    with pytest.raises(InputError, match="keypoint"):
        train_codebook(blank, CodebookOptions(sampling="keypoints"), no_progress)
    with pytest.raises(InputError, match="differ"):
        train_eigenspace(blank * 3, EigenspaceOptions(), no_progress)


def test_the_reconstruction_error_is_that_of_scikit_learn_and_falls_to_nothing():
    model = train_eigenspace(
        [photo(face) for face in FACES[:60]], EigenspaceOptions(side=25, components=60), no_progress
    ).model
    peer, unseen = PCA(10, svd_solver="full").fit(normalised(FACES[:60])), normalised(FACES[70:71])
    missed = np.linalg.norm(peer.inverse_transform(peer.transform(unseen)) - unseen)
    projection = describe_eigen(FACES[70], model, EigenOptions(components=10))
    assert projection.distance == pytest.approx(missed, abs=1e-3)
    assert projection.error == pytest.approx((projection.reconstruction - FACES[70].astype(float)).std(), rel=0.05)
    assert cv2.absdiff(describe_eigen(FACES[3], model, EigenOptions()).reconstruction, FACES[3]).max() <= 1
