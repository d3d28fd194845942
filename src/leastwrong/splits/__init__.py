"""Which fold each row is held out in, and which folds predict which."""
