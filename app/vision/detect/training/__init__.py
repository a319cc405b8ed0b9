"""What every detector trainer shares. `trainer.train_detector` is the outline; `learner.Learner` is what differs."""
