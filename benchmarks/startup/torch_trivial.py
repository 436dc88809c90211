"""tf_cnn_benchmarks' trivial model in PyTorch: 10 steps of warm-up and 100 timed, on DEVICE."""

import sys
import time

import torch

BATCH, PIXELS, CLASSES = 32, 227 * 227 * 3, 1001
WARMUP_STEPS, TIMED_STEPS = 10, 100


def main(device: str) -> None:
    torch.manual_seed(0)
    model = torch.nn.Sequential()
    for inputs, units in ((PIXELS, 1), (1, 4096)):
        model.extend([torch.nn.Linear(inputs, units, device=device), torch.nn.ReLU()])
    model.append(torch.nn.Linear(4096, CLASSES, device=device))
    optimizer = torch.optim.SGD(model.parameters(), 0.005, weight_decay=4e-5)
    images = torch.randn(BATCH, PIXELS, device=device)
    labels = torch.randint(CLASSES, (BATCH,), device=device)

    def train(steps: int) -> float:
        for _ in range(steps):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
        return float(loss.item())

    first = train(WARMUP_STEPS)
    start = time.monotonic()
    last = train(TIMED_STEPS)
    rate = BATCH * TIMED_STEPS / (time.monotonic() - start)
    print(f"total images/sec: {rate:.2f}")
    if not last < first:
        sys.exit(f"the loss went from {first} to {last}")


if __name__ == "__main__":
    main(sys.argv[1])
