"""The files that NumPy, Python's csv module and h5py write, through `tindra predict`."""

import csv
import io
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("expected")

VALUES = np.arange(24).reshape(4, 2, 3)
NUMBERS = np.random.default_rng(0).normal(size=(5, 6)).astype("float32")


def read_back(cli, *words):
    cli("predict", "identity.keras", *words, "--out", "out.npy")
    return np.load("out.npy")


def refusal(cli, *words, model="identity.keras", **options):
    message = cli.error("predict", model, *words, "--out", "out.npy", **options)
    assert not Path("out.npy").exists()
    return message


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", ">i4", "i8", "u1", ">u2", "u4", "u8", "f2", ">f2", "f4", ">f8"]
)
def test_npy_of_every_type(cli, dtype):
    values = (VALUES if "u" in dtype else VALUES - 7.25).astype(dtype)
    np.save("in.npy", np.asfortranarray(values) if ">" in dtype else values)
    np.testing.assert_array_equal(read_back(cli, "in.npy"), values.astype("float32"), strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_arrays_are_chosen_by_name(cli, save):
    save("in.npz", X_train=VALUES, X_test=VALUES + 1, words=np.array(["a", None]))
    np.testing.assert_array_equal(read_back(cli, "in.npz"), VALUES + 1)
    np.testing.assert_array_equal(read_back(cli, "in.npz", "--x", "X_train"), VALUES)
    assert "pickled" in cli.error(
        "predict", "identity.keras", "in.npz", "--x=words", "--out=no.npy"
    )
    save("in.npz", first=VALUES, second=VALUES)
    assert "'first', 'second'; say with --x" in cli.error(
        "predict", "identity.keras", "in.npz", "--out=no.npy", code=2
    )


def test_rows_are_folded_but_never_scrambled(cli):
    for shape in [(4, 6), (4, 2, 3, 1)]:
        np.save("in.npy", VALUES.reshape(shape))
        np.testing.assert_array_equal(read_back(cli, "in.npy"), VALUES)
    Path("out.npy").unlink()
    np.save("in.npy", VALUES.reshape(4, 3, 2))
    assert "in.npy: its rows have the shape (3, 2)" in refusal(cli, "in.npy")
    np.save("in.npy", VALUES[:0])
    assert "no rows" in refusal(cli, "in.npy")


@pytest.mark.parametrize(
    ("encoding", "mark", "dialect"),
    [
        ("utf-8", ".", {"lineterminator": "\n"}),
        ("utf-8-sig", ".", {"quoting": csv.QUOTE_ALL}),
        ("utf-8", ",", {}),
        ("cp1252", ",", {"delimiter": ";"}),
        ("utf-16", ".", {"delimiter": "\t"}),
    ],
)
def test_csv_in_each_dialect(cli, encoding, mark, dialect):
    with open("in.csv", "w", newline="", encoding=encoding) as file:
        writer = csv.writer(file, **dialect)
        writer.writerow(["", "note", "größe", *"bcdef"])
        for index, row in enumerate(NUMBERS):
            writer.writerow([index, 'a "b",\nc;', *(str(x).replace(".", mark) for x in row)])
    result = read_back(cli, "in.csv", "--ignore", "note")
    np.testing.assert_array_equal(result.reshape(5, 6), NUMBERS)


def test_csv_columns_are_chosen_and_ordered(cli):
    np.savetxt("in.txt", NUMBERS, header="a b c d e f")
    result = read_back(cli, "in.txt", "--x", "f,e, d,3,2,1")
    np.testing.assert_array_equal(result.reshape(5, 6), NUMBERS[:, ::-1])


def test_csv_options_settle_what_is_ambiguous(cli):
    Path("in.csv").write_text("0:1:2:3:4:5\n1,234:0:0:0:0:0\n")
    flags = ["in.csv", "--delimiter", ":"]
    assert "option header" in refusal(cli, *flags)
    assert "option decimal" in refusal(cli, *flags, "--header")
    assert read_back(cli, *flags, "--header", "--decimal=,")[0, 0, 0] == np.float32(1.234)
    assert len(read_back(cli, *flags, "--no-header", "--decimal=,")) == 2


def test_a_bad_cell_is_named(cli):
    Path("in.csv").write_text("a,b,c,d,e,f\n1,2,3,4,5,6\n1,2,,4,5,6\n")
    assert refusal(cli, "in.csv") == "in.csv: row 3, column 3 ('c'): '' is a missing value"


def test_each_output_format_keeps_the_bits(cli):
    np.save("in.npy", NUMBERS)
    for name in ["out.csv", "out.tsv", "out.npz"]:
        cli("predict", "identity.keras", "in.npy", "--out", name)
    for name, dialect in [("out.csv", "excel"), ("out.tsv", "excel-tab")]:
        header, *rows = csv.reader(Path(name).read_text().splitlines(), dialect)
        assert header == [f"activation_{i}" for i in range(6)]
        np.testing.assert_array_equal(np.array(rows, "float32"), NUMBERS)
    np.testing.assert_array_equal(np.load("out.npz")["activation"], NUMBERS.reshape(5, 2, 3))


def rewrite_model(change, compression=zipfile.ZIP_STORED):
    """Writes changed.keras, whose first kernel `change` has made."""
    with zipfile.ZipFile("compiled.keras") as old:
        image, config = io.BytesIO(old.read("model.weights.h5")), old.read("config.json")
    with h5py.File(image, "r+") as weights:
        group = weights["layers/dense/vars"]
        change(group, group.pop("0")[()])
    with zipfile.ZipFile("changed.keras", "w", compression) as new:
        new.writestr("config.json", config)
        new.writestr("model.weights.h5", image.getvalue())


def virtual(group, kernel):
    layout = h5py.VirtualLayout(kernel.shape, kernel.dtype)
    layout[:] = h5py.VirtualSource("other.h5", "kernel", kernel.shape)
    group.create_virtual_dataset("0", layout)


FORBIDDEN = {
    "soft link": lambda g, _: g.update({"0": h5py.SoftLink("/layers/dense/vars/1")}),
    "external link": lambda g, _: g.update({"0": h5py.ExternalLink("other.h5", "kernel")}),
    "external storage": lambda g, k: g.create_dataset("0", k.shape, "f4", external="other.bin"),
    "virtual dataset": virtual,
    "filter": lambda g, k: g.create_dataset("0", data=k, compression="gzip"),
    "cycle": lambda g, _: g.update({"0": g.parent}),
    "but holds 0": lambda g, _: g.create_dataset("0", (10**6, 10**6), "f4"),
    "nested over 200 deep": lambda g, _: g.create_group("/".join("a" * 200)),
}


@pytest.mark.parametrize("cause", FORBIDDEN)
def test_weights_must_lie_plainly_in_the_file(cli, system_cli, cause):
    rewrite_model(FORBIDDEN[cause])
    for command in [cli, system_cli]:
        assert cause in refusal(command, "data.npz", model="changed.keras")


def test_weights_may_be_repacked_but_not_be_a_bomb(cli, system_cli, expected):
    rewrite_model(lambda g, k: g.update({"0": k.astype(">f4")}), zipfile.ZIP_DEFLATED)
    for command in [cli, system_cli]:
        command("predict", "changed.keras", "data.npz", "--out", "fine.npy")
        np.testing.assert_allclose(np.load("fine.npy"), expected["predictions"], atol=1e-6)
    rewrite_model(lambda g, _: g.update({"0": np.zeros(65 << 20, "u1")}), zipfile.ZIP_DEFLATED)
    assert "over the limit of 100 times" in refusal(cli, "data.npz", model="changed.keras")


def test_damage_to_the_weights_never_kills_the_command(cli):
    with zipfile.ZipFile("compiled.keras") as old:
        image, config = old.read("model.weights.h5"), old.read("config.json")
    random = np.random.default_rng(0)
    for _ in range(20):
        damaged = np.frombuffer(image, "u1").copy()
        damaged[random.integers(8, len(image), 300)] = random.integers(256, size=300)
        with zipfile.ZipFile("changed.keras", "w") as new:
            new.writestr("config.json", config)
            new.writestr("model.weights.h5", damaged.tobytes())
        assert refusal(cli, "data.npz", model="changed.keras").startswith("changed.keras: ")


@pytest.mark.parametrize(
    ("stems", "advice"),
    [(["libzip"], "libzip-dev"), (["libhdf5", "libhdf5_serial"], "h5py with pip")],
)
def test_a_missing_library_says_what_to_install(system_cli, tmp_path, stems, advice):
    # The loader gives up on a name at the first file that has it.
    for stem in stems:
        for version in ["", ".4", ".5", ".103", ".200", ".310", ".320"]:
            Path(f"{stem}.so{version}").write_text("not a library")
    assert advice in refusal(system_cli, "data.npz", env={"LD_LIBRARY_PATH": str(tmp_path)})
