"""Single operators, timed beside PyTorch and torchvision. Only `suite` and `pytorch` need those installed."""
