"""Past each limit of docs/language.md, a refusal takes little memory and little work."""

import resource
from pathlib import Path

import pytest

MEMORY_BYTES = 512 << 20
# Of the processor, not of the clock, so a busy machine does not count.
SECONDS = 2


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def model(*lines):
    return "\n".join(["snn.model @m {", *lines, "}"])


X = '%x = input "x" : f32[rows, time, 4]'
ALIASES = "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60))
# Each is as far past its limit as the others allow.
PAST_A_LIMIT = {
    "brackets": (lambda: model("relu " + "[" * 4_000_000), "deeper than the limit of 64"),
    "alias": (lambda: ALIASES, "over the limit of 4096 bytes"),
    "ops": (lambda: model("relu 1\n" * 590_000), "more ops than the limit of 10000"),
    "operands": (lambda: model(X, "concat " + "%x," * 1_390_000 + "%x"), "1 to 1000 operands"),
    "literals": (lambda: model("concat " + "1," * 2_090_000 + "1"), "1 to 1000 operands"),
    "layers": (lambda: model(X, 'lstm "l" %x, features = 4, layers = 200000000'), "1000"),
    "axes": (lambda: model('input "x" : f32[' + "1," * 2_000_000 + "1]"), "the limit is 8"),
    "elements": (lambda: model(X, 'linear "l" %x, features = 268435456'), "268435456 elements"),
    "name": (lambda: model('output "' + "a" * 4_000_000 + '" 1'), "a name takes 1 to 200"),
    "word": (lambda: model("relu " + "9" * 4_000_000), "over the limit of 256 bytes"),
}


@pytest.mark.parametrize(("text", "message"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_model(tool, text, message):
    assert message in tool("smallnnc").fails("-", "--report", input=text(), preexec_fn=capped)


@pytest.mark.parametrize(
    "command",
    ["smallnnc huge.mlir --report", "smallnnc /dev/zero --report", "smallnn-run huge.mlir"],
)
def test_a_file(tool, command):
    name, *arguments = command.split()
    with Path("huge.mlir").open("wb") as sparse:
        sparse.truncate(1 << 36)
    assert "over the limit of 4 MiB" in tool(name).fails(*arguments, preexec_fn=capped)
