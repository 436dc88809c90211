import pytest

from check_layers import violations


@pytest.mark.parametrize(
    ("file", "included", "complaint"),
    [
        ("src/runtime/a.cpp", "core/text.h", None),
        ("src/backends/gpu/cuda/a.h", "backends/gpu/driver.h", None),
        ("src/core/a.cpp", "ir/node.h", "core/ may not include ir/node.h"),
        ("src/core/a.cpp", "core/../ir/node.h", "may not include"),
        ("src/core/a.cpp", "../ir/node.h", "by its path"),
        ("src/backends/cpu/a.cpp", "backends/gpu/driver.h", "may not include"),
        ("include/tindra/a.h", "core/text.h", "may not include"),
        ("src/misc/a.cpp", "core/text.h", "not one of the layers"),
    ],
)
def test_allows_only_includes_of_earlier_layers(tmp_path, file, included, complaint):
    path = tmp_path / file
    path.parent.mkdir(parents=True)
    path.write_text(f'#include <vector>\n#include "{included}"\n')
    found = list(violations(tmp_path))
    assert [complaint in line for line in found] == ([True] if complaint else [])
