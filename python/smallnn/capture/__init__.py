"""Records one eager run of a PyTorch function, and translates it to the model language.

1. `reach` finds the Python state that the function can touch, and `snapshot` puts it back.
2. `recorder` runs each call and has `rules` add its nodes to a `graph`. `memory` removes views and
   writes, and `numbers` and `longest` follow sizes and changing numbers through Python. `ode`
   stands in for the solvers of differential equations.
3. `model` takes the graph through `rolling` (loops become scans), `trimming` (packed sequences)
   and `layout` (which axes are rows and time).
4. `text` writes it out, and `guards` says for how long it holds.
"""

from smallnn.capture import trees
from smallnn.capture.capturer import Capturer

__all__ = ["Capturer", "trees"]
