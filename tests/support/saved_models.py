"""Reading a .keras file without Tindra."""

import io
import zipfile

import h5py


def arrays_in(path):
    """Every array in its weights, by name."""
    found = {}

    def note(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = item[()]

    with zipfile.ZipFile(path) as archive:
        h5py.File(io.BytesIO(archive.read("model.weights.h5"))).visititems(note)
    return found
