"""What one weight and one pattern contribute to an action, and the Gaussian averages of that, compiled."""
