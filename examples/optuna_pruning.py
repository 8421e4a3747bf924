"""Searches for a learning rate with Optuna, which stops the runs that fall behind.

All runs validate on the same episodes, so their scores can be compared at each iteration.
"""

import optuna

import dagpool


def objective(trial: optuna.Trial) -> float:
    scores = []

    def prune(metrics: dict[str, float]) -> None:
        if "validation_s" in metrics:
            scores.append(metrics["validation_s"])
            trial.report(scores[-1], int(metrics["iteration"]))
            if trial.should_prune():
                raise optuna.TrialPruned  # The run is saved, as after any other interruption.

    lr = trial.suggest_float("lr", 1e-5, 3e-2, log=True)
    trainer = {"opt_kwargs": {"lr": lr}, "num_iterations": 9, "validation_freq": 3}
    env = {"num_executors": 10, "job_arrival_cap": 10}
    dagpool.train({"trainer": trainer, "env": env}, quiet=True, callbacks=[prune])
    return min(scores)


study = optuna.create_study(
    sampler=optuna.samplers.RandomSampler(seed=1),
    pruner=optuna.pruners.MedianPruner(n_startup_trials=1),
)
study.optimize(objective, n_trials=4)
pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
print(f"The best rate is {study.best_params['lr']:.2g}, and {len(pruned)} trials were pruned.")
