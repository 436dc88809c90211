"""Which release of ROCm is loaded for a machine's cards, and the advice when it finds none."""

import shutil
from pathlib import Path

import pytest

from stand_ins import build_library

POLARIS, RADEON_VII, MI100, RX_7900 = 80003, 90006, 90008, 110000
LOADED = """
import re
td.Device("hip")
print(*set(re.findall(r"libamdhip64.so.(\\d)", open("/proc/self/maps").read())))
"""


@pytest.fixture
def machine(card, tmp_path):
    """The variables of a machine with some cards, and with some releases in ROCM_PATH itself."""

    def make(cards, releases=(5, 6, 7)):
        (tmp_path / "dev").mkdir()
        (tmp_path / "dev/kfd").touch()
        # The first node is the CPU.
        for number, target in enumerate([0, *cards]):
            node = tmp_path / f"sys/class/kfd/kfd/topology/nodes/{number}"
            node.mkdir(parents=True)
            lines = f"cpu_cores_count 0\nsimd_count {144 if target else 0}\n"
            (node / "properties").write_text(f"{lines}gfx_target_version {target}\n")
        folder = tmp_path / "x86_64-linux-gnu"
        shutil.copytree(Path(card["ROCM_PATH"], "lib"), folder)
        for release in {5, 6, 7} - set(releases):
            (folder / f"libamdhip64.so.{release}").unlink()
        source = Path(__file__).with_name("pretend_kfd.c").read_text()
        return card | {
            "LD_PRELOAD": str(build_library(source, tmp_path / "kfd.so")),
            "PRETEND_ROOT": str(tmp_path),
            "ROCM_PATH": str(folder),
            "TINDRA_SELF_CHECK": "0",
        }

    return make


@pytest.mark.parametrize(
    ("cards", "releases", "expected"),
    [
        ([RX_7900], (5, 6, 7), 7),
        ([MI100], (5, 6), 6),
        ([RX_7900, RADEON_VII], (5, 6, 7), 6),
        ([POLARIS], (5, 7), 5),
        ([RADEON_VII], (7,), 7),
    ],
)
def test_the_newest_release_for_the_oldest_card_is_loaded(
    python, machine, cards, releases, expected
):
    assert int(python(LOADED, machine(cards, releases)).stdout) == expected


@pytest.mark.parametrize(
    ("cards", "blamed", "spared"),
    [([], "PCIe atomics", "release"), ([POLARIS], "release may have dropped", "atomics")],
)
def test_a_card_that_linux_skips_is_told_from_one_that_rocm_drops(
    cli, machine, cards, blamed, spared
):
    env = machine(cards) | {"PRETEND_TARGETS": "", "TINDRA_DEVICE": "cpu"}
    reason = cli.json("devices", env=env)["unavailable"]["hip"]
    assert blamed in reason
    assert spared not in reason
    assert "Mesa" in reason
