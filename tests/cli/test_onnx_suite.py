"""ONNX's own operator tests. Every case passes, but for exactly those that are listed here with their reasons."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from onnx_cases import cases, outcome

# sprat ends with a clear error.
REFUSED = {
    "Training is out of scope": "adagrad adagrad_multiple adam adam_multiple momentum momentum_multiple "
    "nesterov_momentum",
    "Only JPEG and PNG are decoded": "image_decoder_decode_bmp_rgb image_decoder_decode_jpeg2k_rgb "
    "image_decoder_decode_pnm_rgb image_decoder_decode_tiff_rgb image_decoder_decode_webp_rgb",
}


def test_onnx_suite(sprat):
    folders = cases()
    assert len(folders) > 2000
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = dict(zip((f.name for f in folders), pool.map(partial(outcome, sprat.path), folders), strict=True))
    listed = {name: "refused" for names in REFUSED.values() for name in names.split()}
    assert listed.keys() <= outcomes.keys()
    surprises = [
        f"{name} {kind}: {why}" for name, (kind, why) in outcomes.items() if kind != listed.get(name, "passes")
    ]
    assert not surprises, "\n".join(surprises)
