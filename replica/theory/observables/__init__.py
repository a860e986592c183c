"""What can be measured at a saddle point: the laws of the stabilities and of the weights, and what follows."""
