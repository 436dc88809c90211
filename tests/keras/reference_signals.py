"""Calls on signals, images and matrices whose conventions Keras leaves to its backends."""

import numpy as np
from keras import ops
from keras.ops import image, linalg

_rng = np.random.default_rng(0)
WAVE = _rng.normal(size=(2, 30)).astype("float32")
PHOTOS = _rng.uniform(size=(2, 7, 10, 3)).astype("float32")
FIRST = PHOTOS.transpose(0, 3, 1, 2)
BYTES = (255 * PHOTOS).astype("uint8")
SQUARES = (_rng.normal(size=(2, 3, 3)) + 6 * np.eye(3)).astype("float32")
LOGITS = _rng.normal(size=(2, 6, 4)).astype("float32")
LABELS, SIZES, STEPS = np.array([[1, 1, 3], [2, 3, 0]]), np.array([3, 2]), np.array([6, 4])
SHEAR = np.array([[1.1, 0.3, -2.2, -0.2, 0.9, 1.4, 0, 0]] * 2, "float32")
CORNERS = np.array([[[0, 0], [9, 0], [0, 6], [9, 6]]] * 2, "float32")
MOVED = CORNERS + _rng.normal(size=(2, 4, 2)).astype("float32") / 2


def _with_gradient(function, x):
    return function(x), ops.grad(lambda x: ops.sin(function(x)))(x)


SIGNALS = {
    "stft": lambda: _with_gradient(lambda x: ops.stft(x, 6, 3, 9, "hamming")[1], WAVE),
    "istft": lambda: ops.istft(ops.stft(WAVE, 6, 2, 8), 6, 2, 8),
    "top_k": lambda: ops.top_k(np.array([[1, 3, 3, 0, 1]], "int32"), 3),
    "segment_prod": lambda: ops.segment_prod(WAVE.T[:4], np.array([2, -1, 2, 0]), 3),
    "sparsemax": lambda: _with_gradient(lambda x: ops.sparsemax(x, 1), LOGITS),
    "ctc_loss": lambda: _with_gradient(lambda x: ops.ctc_loss(LABELS, x, SIZES, STEPS), LOGITS),
    "space_to_depth": lambda: ops.space_to_depth(FIRST[:, :, :6], 2, "channels_first"),
    "resize-crop": lambda: [
        image.resize(PHOTOS, size, "nearest", crop_to_aspect_ratio=True)
        for size in [(4, 4), (2, 9)]
    ],
    "resize-pad": lambda: [
        image.resize(PHOTOS, size, pad_to_aspect_ratio=True, fill_value=2)
        for size in [(4, 4), (2, 9)]
    ],
    "affine": lambda: _with_gradient(lambda x: image.affine_transform(x, SHEAR), PHOTOS),
    "perspective": lambda: image.perspective_transform(PHOTOS, CORNERS, MOVED),
    "blur": lambda: image.gaussian_blur(FIRST, (4, 3), (0.7, 2.0), "channels_first"),
    "sobel": lambda: image.sobel_edges(FIRST, "channels_first"),
    "colours": lambda: (image.rgb_to_grayscale(BYTES), image.hsv_to_rgb(1.5 * PHOTOS - 0.25)),
    "symmetrised": lambda: (linalg.cholesky(SQUARES), linalg.eigh(SQUARES)[0]),
    "lu_factor": lambda: linalg.lu_factor(LOGITS),
    "norm-nuclear": lambda: linalg.norm(LOGITS, "nuc", (2, 0), keepdims=True),
}
