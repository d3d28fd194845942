"""What a fit says about its own coefficients: covariance, statistics, residuals and effects."""
