"""Small types, strings, containers and encoded images, through files and the command."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from models import identity, model, node, npy, pb, port

SMALL = [name for name in dir(TensorProto) if name.startswith(("FLOAT8", "FLOAT6", "FLOAT4"))]
SMALL += ["INT4", "UINT4", "INT2", "UINT2"]
FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, ["n"])
LIST = helper.make_sequence_type_proto(FLOATS)


def small_values(name, count):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    choices = [-2, -1, 0, 1] if name.startswith("INT") else [1, 2] if "E8M0" in name else [0, 1, 2, 3]
    return np.random.default_rng(count).choice(choices, count).astype("float32").astype(dtype)


def save(file, message):
    Path(file).write_bytes(message.SerializeToString())
    return file


def load(file, kind):
    return kind.FromString(Path(file).read_bytes())


@pytest.mark.parametrize("name", SMALL)
def test_small_types_pass_through_pb_files(sprat, name):
    for count in (0, 3, 21):
        values = small_values(name, count)
        raw = numpy_helper.from_array(values)
        for stored in (raw, helper.make_tensor("", raw.data_type, [count], values)):
            sprat("run", identity(["n"], values.dtype), "-i", save("x.pb", stored), "-o", ".", "--format", "pb")
            assert onnx.load_tensor("0_y.pb").raw_data == raw.raw_data
    assert "use .pb" in sprat.fails(1, "run", "model.onnx", "-i", "x.pb", "-o", ".")


@pytest.mark.parametrize("name", ["INT4", "INT2", "FLOAT6E2M3"])
def test_packed_external_weights(sprat, name):
    values = small_values(name, 100001)
    file = model([node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)], [], ["y"], {"w": values})
    onnx.save(onnx.load(file), file, save_as_external_data=True, location="weights")
    sprat("run", file, "-o", ".")
    assert np.array_equal(np.load("0_y.npy"), values.astype("float32"))


@pytest.mark.parametrize("dtype", ["<U5", ">U5", "S5"])
def test_strings_in_npy_files(sprat, dtype):
    words = np.array([["a", ""], ["b c", "plain" if dtype == "S5" else "é🐟"]])
    np.save("x.npy", np.asfortranarray(words.astype(dtype)))
    assert '"a", "", "b c"' in sprat("run", identity([2, 2], object), "-i", "x.npy", "-o", ".")
    assert np.array_equal(np.load("0_y.npy"), words)


def test_strings_from_the_command_line_and_constants(sprat):
    nodes = [node("Constant", [], ["end"], value_strings=["!"]), node("StringConcat", ["x", "end"], ["y"])]
    file = model(nodes, [port("x", ["n", 1], object)], ["y"])
    sprat("run", file, "--text", "x=a=b", "--text", "1, 2", "-o", ".", "--format", "pb")
    assert numpy_helper.to_array(onnx.load_tensor("0_y.pb")).tolist() == [["a=b!"], ["1, 2!"]]
    assert "string[1, 1]" in sprat("profile", file)
    assert "do not fill" in sprat.fails(1, "run", identity([2], object), "--text", "a")


def test_strings_move_through_a_graph(sprat):
    nodes = [
        node("Transpose", ["x"], ["turned"]),
        node("Concat", ["turned", "turned"], ["twice"], axis=0),
        node("Gather", ["twice", "rows"], ["picked"]),
        node("Flatten", ["picked"], ["y"], axis=0),
    ]
    file = model(nodes, [port("x", ["n", 2], object)], ["y"], {"rows": np.array([3, 0])})
    sprat("run", file, "-i", npy("x.npy", [["a", "b"], ["c", "d"]], str), "-o", ".")
    assert np.load("0_y.npy").tolist() == [["b", "d", "a", "c"]]


def test_containers_are_read_as_their_inputs_are_declared(sprat):
    maybe = helper.make_optional_type_proto(LIST)
    inputs = [helper.make_value_info("list", LIST), port("x", [1]), helper.make_value_info("maybe", maybe)]
    file = model([node("Identity", [i.name], [i.name + "2"]) for i in inputs], inputs, ["list2", "x2", "maybe2"])
    assert "optional<sequence<float32[n]>>" in sprat("inspect", file)
    arrays = [np.array([1, 2], "float32"), np.array([], "float32")]
    save("list.pb", numpy_helper.from_list(arrays))
    save("maybe.pb", numpy_helper.from_optional(arrays[:1], "maybe"))
    rest = ["-i", pb("x.pb", [5], "x"), "-i", "list.pb", "-o", ".", "--format", "pb"]

    assert "sequence of 2  float32[2] (1, 2)" in sprat("run", file, "-i", "maybe.pb", *rest)
    assert [a.tolist() for a in numpy_helper.to_list(load("0_list2.pb", onnx.SequenceProto))] == [[1, 2], []]
    assert numpy_helper.to_optional(load("2_maybe2.pb", onnx.OptionalProto))[0].tolist() == [1, 2]
    sprat("run", file, *rest)
    assert numpy_helper.to_optional(load("2_maybe2.pb", onnx.OptionalProto)) is None
    assert "not an ONNX sequence" in sprat.fails(1, "run", file, "-i", "list=x.pb")
    assert "median" in sprat("bench", file, "--dim", "n=3", "--seconds", "0.01").lower()


def test_maps_are_shown_written_and_read(sprat):
    zip_map = node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_strings=["cat", "dog"])
    file = model([zip_map], [port("x", ["n", 2])], ["y"])
    shown = '{"cat": 0.25, "dog": 0.75}'
    assert shown in sprat("run", file, "-i", npy("x.npy", [[0.25, 0.75]]), "-o", ".", "--format", "pb")
    assert numpy_helper.to_list(load("0_y.pb", onnx.SequenceProto)) == [{b"cat": 0.25, b"dog": 0.75}]
    maps = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, FLOATS))
    file = model([node("Identity", ["x"], ["y"])], [helper.make_value_info("x", maps)], ["y"])
    assert shown in sprat("run", file, "-i", "0_y.pb")


def decoder(pixel_format="RGB"):
    return model([node("ImageDecoder", ["x"], ["y"], pixel_format=pixel_format)], [port("x", ["n"], "uint8")], ["y"])


@pytest.mark.parametrize(("file", "mode"), [("a.jpg", "RGB"), ("a.jpg", "L"), ("a.png", "RGBA"), ("a.png", "P")])
def test_image_decoder_agrees_with_pillow(sprat, file, mode):
    Image.fromarray(np.random.default_rng(1).integers(0, 256, (19, 30, 4), "uint8")).convert(mode).save(file)
    rgb = Image.open(file).convert("RGBA").convert("RGB")
    wanted = {"RGB": np.array(rgb), "BGR": np.array(rgb)[..., ::-1], "Grayscale": np.array(rgb.convert("L"))[..., None]}
    for pixel_format, want in wanted.items():
        sprat("run", decoder(pixel_format), "-i", file, "-o", ".")
        assert np.array_equal(np.load("0_y.npy"), want)


def test_image_decoder_on_what_it_cannot_read(sprat):
    Image.new("RGB", (4, 4)).save("other.png", "BMP")
    assert "BMP images are not supported" in sprat.fails(1, "run", decoder(), "-i", "other.png")
    Image.new("L", (70000, 1)).save("wide.png")
    assert "70000x1" in sprat.fails(1, "run", decoder(), "-i", "wide.png")
    Path("cut.png").write_bytes(Path("wide.png").read_bytes()[:20])
    assert "uint8[0, 0, 3]" in sprat("run", decoder(), "-i", "cut.png")
