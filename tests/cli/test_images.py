"""Pictures as inputs, against what Pillow makes of them."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from models import identity

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 40, 4), "uint8")
PICTURE = Image.fromarray(PIXELS[..., :3])


def tensor_of(sprat, file, *flags, shape=("h", "w", 3), dtype="uint8"):
    sprat("run", identity(shape, dtype), "-i", file, "-o", ".", *flags)
    return np.load("0_y.npy")


def assert_close(got, want, levels=0):
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got.astype(float), np.asarray(want, float), atol=levels + 1e-5)


def write_png(file, width, height, depth, rows, interlace=0):
    """In colour. Pillow writes neither 16-bit colour nor interlacing."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows if row.size))
    Path(file).write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND"))
    return file


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_jpeg(sprat, mode, progressive):
    picture = Image.frombytes(mode, PICTURE.size, PIXELS.tobytes())
    picture.save("photo.JPG", progressive=progressive)
    assert_close(tensor_of(sprat, "photo.JPG"), Image.open("photo.JPG").convert("RGB"), 1)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("orientation", range(10))
def test_jpeg_is_turned_upright(sprat, orientation, order):
    exif = Image.Exif()
    exif.endian, exif[0x010F], exif[0x0112] = order, "maker", orientation
    PICTURE.save("photo.jpg", exif=exif)
    assert_close(tensor_of(sprat, "photo.jpg"), ImageOps.exif_transpose(Image.open("photo.jpg")), 1)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {}), ("L", {}), ("1", {}), ("P", {}), ("RGBA", {}), ("LA", {}), ("P", {"transparency": 1})],
)
def test_png_is_laid_over_white(sprat, mode, options):
    Image.fromarray(PIXELS).convert("RGBA" if "A" in mode else "RGB").convert(mode).save("picture.png", **options)
    want = Image.alpha_composite(Image.new("RGBA", PICTURE.size, "white"), Image.open("picture.png").convert("RGBA"))
    assert_close(tensor_of(sprat, "picture.png"), want.convert("RGB"), 1)


def test_png_keeps_16_bits(sprat):
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, 3), "uint16")
    write_png("colour.png", 7, 5, 16, samples.astype(">u2"))
    assert_close(tensor_of(sprat, "colour.png", "--white", 65535, dtype="uint16"), samples)
    Image.fromarray(samples[..., 0]).save("grey.png")
    assert_close(tensor_of(sprat, "grey.png", shape=(1, 5, 7), dtype="float32")[0], samples[..., 0] / 65535)


def test_interlaced_png(sprat):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = [row for y, x, down, across in passes for row in PIXELS[y::down, x::across, :3]]
    assert_close(tensor_of(sprat, write_png("picture.png", 40, 24, 8, rows, interlace=1)), PICTURE)


def test_a_misnamed_picture(sprat):
    PICTURE.save("picture.jpg", "PNG")
    assert_close(tensor_of(sprat, "picture.jpg"), PICTURE)


@pytest.mark.parametrize(
    ("shape", "flags", "size", "box"),
    [
        ((7, 9, 3), [], (9, 7), None),
        ((50, 61, 3), [], (61, 50), None),
        ((12, "w", 3), [], (20, 12), None),
        (("h", 10, 3), [], (10, 6), None),
        (("h", "w", 3), ["--size", "11x5"], (11, 5), None),
        (("h", "w", 3), ["--size", 8, "--crop", 1], (8, 8), (8, 0, 32, 24)),
        ((8, 8, 3), ["--crop", 0.5], (8, 8), (14, 6, 26, 18)),
    ],
)
def test_resizing(sprat, shape, flags, size, box):
    PICTURE.save("picture.png")
    assert_close(tensor_of(sprat, "picture.png", *flags, shape=shape), PICTURE.resize(size, Image.BILINEAR, box), 1)


def test_layouts(sprat):
    PICTURE.save("picture.png")
    rgb, grey = np.asarray(PICTURE), np.asarray(PICTURE.convert("L"))
    for shape, want in [
        (("n", 3, "h", "w"), rgb.transpose(2, 0, 1)[None]),
        (("n", "c", "h", "w"), rgb.transpose(2, 0, 1)[None]),
        (None, rgb.transpose(2, 0, 1)[None]),
        ((1, 24, 40, 3), rgb[None]),
        ((1, 1, 24, 40), grey[None, None]),
        ((1, 24, 40, 1), grey[None, ..., None]),
    ]:
        assert_close(tensor_of(sprat, "picture.png", shape=shape), want, 1)
    assert "'x' is float32[1, 784]" in sprat.fails(1, "run", identity([1, 784]), "-i", "picture.png")


@pytest.mark.parametrize(
    ("flags", "formula"),
    [
        ([], lambda x: x / 255),
        (["--imagenet"], lambda x: (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        (["--mean", 0.5, "--std", 0.5], lambda x: x / 127.5 - 1),
        (["--bgr", "--white", 255, "--mean", "104,117,123"], lambda x: x[..., ::-1] - [104, 117, 123]),
    ],
)
def test_normalizing(sprat, flags, formula):
    PICTURE.save("picture.png")
    got = tensor_of(sprat, "picture.png", *flags, dtype="float32")
    assert_close(got, formula(np.asarray(PICTURE, float)), 1e-4)


@pytest.mark.parametrize("file", ["cut.jpg", "cut.png"])
@pytest.mark.parametrize("share", [0, 0.02, 0.8])
def test_a_picture_cut_short(sprat, file, share):
    PICTURE.save(file)
    data = Path(file).read_bytes()
    Path(file).write_bytes(data[: int(share * len(data))])
    assert file in sprat.fails(1, "run", identity(None), "-i", file)


def test_an_absurdly_large_picture(sprat):
    PICTURE.save("huge.jpg")
    Path("huge.jpg").write_bytes(Path("huge.jpg").read_bytes().replace(b"\x08\0\x18\0\x28", b"\x08\xea\x60\xea\x60"))
    for file in "huge.jpg", write_png("huge.png", 60000, 60000, 8, []):
        assert f"{file}: the image is 60000x60000" in sprat.fails(1, "run", identity(None), "-i", file)
