"""The covariance of the outputs of two networks, as a function of their overlap. The perceptron's is the overlap."""
