"""One trainer for each value of `method`. `registry.TRAINERS` lists them, and `trainer.Trainer` is their interface."""
