import torch
from torch import nn

from mfopt.proxy import kernel
from mfopt.proxy.kernel import Inputs, Kernels
from mfopt.proxy.nets.loop import Budget, seeded, train
from mfopt.proxy.process import Process


def test_a_kernel_with_a_vast_trend_and_no_noise_still_interpolates():
    with seeded(0):
        embedding = torch.randn(300, 2, dtype=torch.float64)
    runs = Inputs(embedding, embedding[:, :0], torch.zeros(300, dtype=torch.float64))
    kernels = Kernels.typical(embedding)
    kernels.sizes[0, :4] = torch.tensor([12, 12, -9, -9])
    blend = Process(kernels, runs).blend(runs.take(torch.arange(5)))[0]
    torch.testing.assert_close(blend @ embedding, embedding[:5], atol=1e-4, rtol=0)


def test_training_recovers_from_dead_units():
    with seeded(0):
        model, x = nn.Sequential(nn.Linear(1, 16), nn.ReLU(), nn.Linear(16, 1)), torch.linspace(-1, 1, 32)[:, None]
    steps = iter(range(1000))

    def loss():
        if next(steps) == 450:
            model[0].bias.data.fill_(-100)
        return (model(x) - x.abs()).abs().mean()

    train(model, loss, Budget(1000), "nadam", 0.01)
    assert (model(x) - x.abs()).abs().mean() < 0.01


def test_covariances_in_blocks_are_those_of_the_whole(monkeypatch):
    with seeded(0):
        kernels = Kernels(*(torch.randn(3, *shape).double() for shape in ((4,), (4, 4), (8,))))
        runs = Inputs(torch.randn(11, 4).double(), torch.randn(11, 2).double(), (torch.arange(11) > 6).double())
    cheap = runs.take(torch.arange(5))
    whole = kernels.among(runs), kernels.between(runs, cheap)
    monkeypatch.setattr(kernel, "ENTRIES_AT_ONCE", 70)
    torch.testing.assert_close((kernels.among(runs), kernels.between(runs, cheap)), whole, rtol=1e-12, atol=1e-6)
