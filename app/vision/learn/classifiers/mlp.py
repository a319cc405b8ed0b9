"""A perceptron with one hidden layer, trained by back-propagation (Rumelhart, Hinton and Williams, 1986).

It has rectified units, a cross-entropy loss and Adam's steps, and sees the features' leading principal components.
"""

from typing import Literal

import numpy as np

from app.vision.core.arrays import Array, Float32_1D, Float32_2D
from app.vision.core.cpu import check_deadline
from app.vision.learn.classifiers.rule import Rule, RuleOptions, Samples, sampled_pca, softmax

_INPUTS, _BATCH = 256, 128
_LEAST_STEPS, _EPOCHS = 400, 30
_RATE, _DECAY = 0.01, 3e-3


class Mlp(Rule):
    name: Literal["mlp"] = "mlp"
    hidden_weights: Float32_2D
    hidden_biases: Float32_1D
    output_weights: Float32_2D
    output_biases: Float32_1D

    def evidence(self, vectors: Float32_2D) -> Array:
        hidden = np.maximum(vectors @ self.hidden_weights + self.hidden_biases, 0)
        return np.asarray(hidden @ self.output_weights + self.output_biases)


def fit_mlp(samples: Samples, options: RuleOptions) -> Mlp:
    rng = np.random.default_rng(options.seed)
    pca = sampled_pca(samples.vectors, _INPUTS)
    gain = 3 / (pca.total_variance**0.5 or 1)
    inputs, targets, odds = pca.project(samples.vectors) * gain, samples.targets, samples.weights / len(samples.classes)
    units, classes = options.hidden_units, targets.shape[1]
    shapes = ((inputs.shape[1], units), (units,), (units, classes), (classes,))
    layers = [rng.standard_normal(shape, np.float32) * 0.1 for shape in shapes]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    steps = max(_LEAST_STEPS, _EPOCHS * len(inputs) // _BATCH)
    for step, batch in enumerate(rng.choice(len(inputs), (steps, _BATCH), p=odds), start=1):
        check_deadline()
        rate = _RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        slopes = _slopes(layers, inputs[batch], targets[batch])
        for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
            slope += _DECAY * layer
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-6)
    weights = pca.axes.T @ layers[0] * gain
    biases = layers[1] - pca.mean @ weights
    return Mlp(hidden_weights=weights, hidden_biases=biases, output_weights=layers[2], output_biases=layers[3])


def _slopes(layers: list[Array], inputs: Array, targets: Array) -> list[Array]:
    hidden_weights, hidden_biases, output_weights, output_biases = layers
    hidden = np.maximum(inputs @ hidden_weights + hidden_biases, 0)
    errors = (softmax(hidden @ output_weights + output_biases) - targets) / len(inputs)
    hidden_errors = errors @ output_weights.T * (hidden > 0)
    return [inputs.T @ hidden_errors, hidden_errors.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]
