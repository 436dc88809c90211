import numpy as np
from samples import classifier, write_script

write_script()
classifier()
np.save("rows.npy", np.ones((4, 3)))
