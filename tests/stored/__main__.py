import copy
import pickle

import fastcluster_nb as fc

from . import FOLDER, answers, made

stored = {
    name: (pickle.dumps(thing, 4), answers(copy.deepcopy(thing))) for name, thing in made().items()
}
with (FOLDER / f"{fc.__version__}.pickle").open("xb") as file:
    pickle.dump(stored, file, 4)
