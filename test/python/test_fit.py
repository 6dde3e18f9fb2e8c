import _thread
import threading

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from twins import Twins, assert_close, classify, network, points

import smallnn
from smallnn import _native

X, Y = points(50)
QUIET = {"shuffle": False, "progress": False}


def steps_of(twins):
    return {int(state["step"]) for state in twins.ours.optimizer.state.values()}


@pytest.mark.parametrize("batch_size", [10, 7, 16, 1000])
def test_whole_tensors_train_as_eager_does_in_one_native_call(batch_size, spy):
    twins = Twins()
    twins.train(X[:5], Y[:5], steps=1)
    calls = spy(_native, "call")
    history = twins.step.fit(X.numpy(), Y, epochs=3, batch_size=batch_size, **QUIET)
    assert_close(history.loss, [twins.eager_epoch(X, Y, batch_size) for _ in range(3)])
    twins.assert_alike()
    assert not calls


def test_a_last_batch_on_which_python_branches_is_run_apart():
    twins = Twins(lambda model, x, y: classify(model, x if len(x) == 16 else -x, y))
    history = twins.step.fit(X, Y, epochs=2, batch_size=16, **QUIET)
    assert_close(history.loss, [twins.eager_epoch(X, Y, 16) for _ in range(2)])
    twins.assert_alike()


def test_an_iterable_brings_its_own_batches():
    twins, loader = Twins(), DataLoader(TensorDataset(X, Y), batch_size=16)
    history = twins.step.fit(loader, epochs=2, validation=loader, progress=False)
    assert_close(history.loss, [twins.eager_epoch(X, Y, 16) for _ in range(2)])
    assert_close(history.validation_loss[1], classify(twins.eager.model, X, Y).item())
    twins.assert_alike()


def test_shuffles_follow_the_seed_and_differ_between_epochs():
    def losses(seed):
        twins = Twins()
        twins.ours.optimizer.param_groups[0]["lr"] = 0.1
        torch.manual_seed(seed)
        return twins.step.fit(X, Y, epochs=2, batch_size=10, progress=False).loss

    assert losses(1) == losses(1) != losses(2)


def test_validation_runs_in_eval_mode_and_gives_each_module_its_mode_back():
    twins = Twins(make_model=lambda: nn.Sequential(network(), nn.Dropout(0.5), nn.Dropout(0.5)))
    model, held_out = twins.ours.model, points(23, seed=1)
    model[2].eval()
    history = twins.step.fit(X, Y, epochs=2, batch_size=10, validation=held_out, progress=False)
    assert [module.training for module in model] == [True, True, False]
    assert_close(history.validation_loss[-1], classify(model.eval(), *held_out).item())
    assert steps_of(twins) == {10}


def test_validation_returns_to_training_through_a_modules_own_method():
    class Noting(nn.Identity):
        def train(self, mode=True):
            modes.append(mode)
            return super().train(mode)

    twins, modes = Twins(make_model=lambda: nn.Sequential(*network(), Noting())), []
    twins.step.fit(X, Y, epochs=1, batch_size=10, validation=(X, Y), **QUIET)
    assert modes == [False, True]


def test_on_epoch_serves_a_scheduler_and_stops_early():
    twins = Twins()
    ours, eager = (torch.optim.lr_scheduler.StepLR(side.optimizer, 1, 0.5) for side in twins)

    def on_epoch(history):
        ours.step()
        assert_close(history.loss[-1], twins.eager_epoch(X, Y, 10))
        eager.step()
        return history.epochs < 3

    assert twins.step.fit(X, Y, epochs=9, batch_size=10, on_epoch=on_epoch, **QUIET).epochs == 3
    twins.assert_alike()


def test_ctrl_c_from_another_thread_stops_between_steps():
    twins = Twins()
    twins.step.fit(X, Y, epochs=1, batch_size=50, **QUIET)
    first = twins.step.history

    def interrupt():
        while twins.step.history is first or not twins.step.history.loss:
            pass
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        twins.step.fit(X, Y, epochs=10**12, batch_size=50, **QUIET)
    assert steps_of(twins) == {1 + twins.step.history.epochs}


def test_bad_data_keeps_the_steps_before_it_and_names_its_own():
    twins, labels = Twins(), Y.clone()
    labels[34] = 3
    with pytest.raises(smallnn.Error, match=r"step 4 of epoch 1: .*twins\.py:\d+.*3 in row 34"):
        twins.step.fit(X, labels, epochs=2, batch_size=10, **QUIET)
    twins.eager_epoch(X[:30], Y[:30], 10)
    twins.assert_alike()
    history = twins.step.fit(X, Y, epochs=1, batch_size=10, **QUIET)
    assert_close(history.loss, [twins.eager_epoch(X, Y, 10)])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((X, Y[:49]), {}, "one has 50 and another 49"),
        ((X[:0], Y[:0]), {}, "no rows"),
        ((X, Y), {"batch_size": None}, "needs a `batch_size`"),
        ((X, Y), {"batch_size": 0}, "`batch_size` must be"),
        ((X, Y), {"epochs": 1.5}, "`epochs` must be"),
        ((TensorDataset(X, Y),), {}, "or a DataLoader"),
        (([(X, Y)],), {}, "leave out `batch_size`"),
        ((iter([(X, Y)]),), {"batch_size": None}, "epoch 2 has no batches"),
    ],
)
def test_bad_requests_are_refused(data, options, message):
    with pytest.raises(smallnn.Error, match=message):
        Twins().step.fit(*data, **{"epochs": 2, "batch_size": 10, **QUIET, **options})


def test_progress_is_shown_and_the_history_plots(capsys):
    figure = pytest.importorskip("matplotlib.figure")
    history = Twins().step.fit(X, Y, epochs=2, batch_size=10, validation=(X, Y))
    last = f"epoch 2/2, loss {history.loss[1]:.4g}, validation {history.validation_loss[1]:.4g}"
    assert last in capsys.readouterr().err
    lines = history.plot(figure.Figure().subplots()).lines
    assert [list(line.get_ydata()) for line in lines] == [history.loss, history.validation_loss]
