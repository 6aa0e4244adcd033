"""Runs inside Contextualized's environment: reads input.npz and writes output.npz in the working folder."""

import time

import numpy as np


def main() -> None:
    import pytorch_lightning
    from contextualized.easy import ContextualizedClassifier, ContextualizedRegressor

    given = np.load("input.npz")
    context, x, y = given["context"], given["x"], given["y"]
    pytorch_lightning.seed_everything(int(given["seed"]))
    model = ContextualizedClassifier() if given["classification"] else ContextualizedRegressor()
    start = np.array([time.perf_counter(), time.process_time()])
    model.fit(
        context,
        x,
        y,
        max_epochs=40,
        learning_rate=0.01,
        train_batch_size=32,
        es_patience=int(given["patience"]),
    )
    seconds = np.array([time.perf_counter(), time.process_time()]) - start
    slopes, intercept = model.predict_params(given["test_context"])
    rows = len(slopes)
    np.savez(
        "output.npz", slopes=slopes.reshape(rows, -1), intercept=intercept.reshape(rows), seconds=seconds
    )


if __name__ == "__main__":
    main()
