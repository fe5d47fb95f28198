package filter

import kernel "github.com/sluice-xray/sluice/internal/kernel/filter"

// Chain is from 1 to 64 steps. As text it is "blur,sobel,threshold=96".
type Chain struct{ steps kernel.Chain }

// ParseChain reads a chain.
func ParseChain(text string) (Chain, error) {
	steps, err := kernel.Parse(text)
	return Chain{steps}, err
}

func (c Chain) String() string { return c.steps.String() }

// MarshalText is String.
func (c Chain) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText is ParseChain.
func (c *Chain) UnmarshalText(text []byte) (err error) {
	*c, err = ParseChain(string(text))
	return err
}
