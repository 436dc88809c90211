"""OpenBLAS's limit on its callers, with a stand-in that counts them."""

from processes import run_process
from stand_ins import build_library

COUNTING = """
#include <stdatomic.h>
#include <unistd.h>
_Atomic int inside, most;
void scipy_cblas_sgemm(void) {
  const int now = ++inside;
  for (int seen = most; seen < now && !atomic_compare_exchange_weak(&most, &seen, now);) {}
  usleep(200000);
  --inside;
}
"""


def test_at_most_64_threads_are_inside_it(tmp_path, monkeypatch):
    library = build_library(COUNTING, tmp_path / "scipy_openblas32/lib/libscipy_openblas.so")
    monkeypatch.syspath_prepend(tmp_path)
    script = f"""
import ctypes, numpy as np
a = t.asarray(np.ones((1536, 1536), "f4"))
(a @ a).numpy()
print(ctypes.c_int.in_dll(ctypes.CDLL("{library}"), "most").value)
"""
    done = run_process(script, TINDRA_NUM_THREADS="192")
    assert done.returncode == 0, done.stderr
    assert 1 < int(done.stdout) <= 64
