"""The constants of smallnn/abi.h.

bench/constants.py is a link to this file, since the GPU check runs without the package.
"""

from enum import IntEnum

ROWS, TIME = -1, -2
"""The extents that are chosen at run time."""


class Role(IntEnum):
    INPUT = 0
    OUTPUT = 1
    PARAMETER = 2
    GRADIENT = 3
    STATE = 4
    HYPERPARAMETER = 5
    SEED = 6
    LOSS_SUM = 7


class Entry(IntEnum):
    INITIALIZE = 0
    TRAIN = 1
    GRADIENTS = 2
    EVALUATE = 3
    PREDICT = 4
    ENSEMBLE = 5
