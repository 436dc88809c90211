"""A run that is killed at any moment ends with the bits of one that never was."""

import os
import random
import subprocess
import time

from nn_programs import DRIVER, run_driver

from saved_models import arrays_in


def bytes_in(path):
    return {name: array.tobytes() for name, array in arrays_in(path).items()}


def identity_of(path):
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns


def run_until_killed(folder, chance):
    """Kills it a moment after its next backup, and returns whether it had ended by then."""
    before = identity_of(folder / "backup.keras")
    with subprocess.Popen(
        [DRIVER, "resume", folder],
        env={**os.environ, "TINDRA_DEVICE": "cpu"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        while process.poll() is None and identity_of(folder / "backup.keras") == before:
            time.sleep(0.0002)
        time.sleep(chance.uniform(0, 0.008))
        process.kill()
        errors = process.stderr.read()
    assert process.returncode <= 0, errors
    return (folder / "final.keras").exists()


def test_a_killed_run_resumes_to_the_same_bits(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    whole.mkdir()
    broken.mkdir()
    run_driver("resume", whole)

    chance, kills = random.Random(0), 0
    while kills < 25 and not run_until_killed(broken, chance):
        kills += 1
    if not (broken / "final.keras").exists():
        run_driver("resume", broken)

    assert kills > 0
    assert (broken / "history.json").read_text() == (whole / "history.json").read_text()
    for name in ("final.keras", "best.keras"):
        assert bytes_in(broken / name) == bytes_in(whole / name)
    assert not (broken / "backup.keras").exists()
