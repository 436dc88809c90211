from samples import classifier

import tindra
import tindra.tf as tf  # noqa: F401

model, f = classifier(), tindra.tanh
