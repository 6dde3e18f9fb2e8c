"""Each example checks its own result."""


def test_hidden_terms_are_recovered_and_plotted(run_example, tmp_path):
    plot = tmp_path / "fit.png"
    run_example("hidden_terms.py", f"--plot={plot}")
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_burgers_equation_is_solved(run_example):
    printed = run_example("burgers.py", "--epochs=150", "--iterations=50", "--tolerance=0.1")
    assert "after L-BFGS" in printed
