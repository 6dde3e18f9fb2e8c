"""How far a result may be from PyTorch's."""

import enum

import numpy as np


class Tolerance(enum.Enum):
    """A number of machine epsilons of the result's type, and what they are a share of."""

    EXACT = (0, "element")
    ELEMENT = (4, "element")
    # For formulas that subtract nearly equal numbers in a tail, as 1 - tanh(x)^2 does.
    TAIL = (8, "element or 1")
    # The same, times a large factor. PyTorch's own f32 is 9 epsilons out for the tanh form of GELU.
    STEEP_TAIL = (32, "element or 1")
    # A sum's error follows the size of its terms, not of its result.
    SUM = (8, "tensor")
    # Thousands of terms, or sums of sums through the layers of a network.
    LONG_SUM = (32, "tensor")
    # Twenty steps, each of which starts from the errors of those before.
    TRAINING = (256, "tensor")
    # Products of factors that have 10 bits of mantissa, and not 23.
    TF32 = (2**13, "tensor")

    def admits(self, actual, expected):
        """Gives a bool for each element. NaN matches NaN, and zero matches a denormal."""
        if actual.dtype.kind != "f":
            return actual == expected
        epsilons, share_of = self.value
        limits = np.finfo(actual.dtype)
        with np.errstate(all="ignore"):
            expected = expected.astype(actual.dtype)
            size = np.where(np.isfinite(expected), np.abs(expected), 0)
            scale = {"element": size, "element or 1": np.maximum(size, 1), "tensor": size.max()}
            near = (
                np.abs(actual - expected) <= epsilons * limits.eps * scale[share_of] + limits.tiny
            )
        return near | (actual == expected) | (np.isnan(actual) & np.isnan(expected))

    def check(self, actual, expected, what="", *, or_else=None, operands=()):
        """An element may instead match `or_else`. A failure shows the elements of `operands`."""
        __tracebackhide__ = True
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert actual.shape == expected.shape, what
        good = self.admits(actual, expected)
        if or_else is not None:
            good = good | self.admits(actual, np.asarray(or_else))
        wrong = [tuple(index.tolist()) for index in np.argwhere(~good)]
        lines = [
            f"  {index}: {actual[index]!s}, not {expected[index]!s}"
            + "".join(f"; operand {x[index]!s}" for x in operands if x.shape == actual.shape)
            for index in wrong[:: len(wrong) // 6 + 1]
        ]
        if wrong:
            heading = f"{what}: {len(wrong)} of {actual.size} are outside {self.name}"
            raise AssertionError("\n".join([heading, *lines]))
