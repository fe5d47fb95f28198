package finder

// SetSigma changes Rule.Sigma between two batches.
func (c *CPU) SetSigma(sigma float64) {
	c.rule.Sigma = sigma
	c.factors = c.rule.factors()
}

// RenewGate sets a fixed threshold from the present variance, between two batches.
func (c *CPU) RenewGate() { copy(c.state.Gate, c.state.Variance) }
