"""The enumerations of smallnn/abi.h."""

from enum import IntEnum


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
