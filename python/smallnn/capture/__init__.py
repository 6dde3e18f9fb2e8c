"""Records one eager run of a PyTorch function, and translates it to the model language.

reach, snapshot    what Python state the function can touch, and putting it back
recorder, rules    each call, as nodes of a graph; memory removes views and writes
rolling, loops     Python's loops, as scans
layout             which axes are rows and time
text               the graph, written out
"""

from smallnn.capture import trees
from smallnn.capture.capturer import Capturer
from smallnn.capture.interface import (
    ROWS,
    TIME,
    Argument,
    Capture,
    Derived,
    Eager,
    Group,
    Guards,
    Live,
    Missing,
    Output,
    Place,
    Scalar,
)

__all__ = [
    "ROWS",
    "TIME",
    "Argument",
    "Capture",
    "Capturer",
    "Derived",
    "Eager",
    "Group",
    "Guards",
    "Live",
    "Missing",
    "Output",
    "Place",
    "Scalar",
    "trees",
]
