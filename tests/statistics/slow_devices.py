"""PoCL takes a third of a second for each kernel, so by default it gets a part of the cases."""

import os


def is_slow(device):
    is_pocl = "Portable Computing Language" in device.description
    return is_pocl and not os.environ.get("TINDRA_TEST_ALL")
