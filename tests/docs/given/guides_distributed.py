import numpy as np
from samples import classifier, write_script

write_script()
model, x = classifier(), np.ones((4, 3))
