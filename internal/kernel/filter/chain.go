// Package filter holds the filter chain in plain Go, AVX2 and CUDA, as a stage
// of the pipeline. The plain kernels in rows.go define it.
package filter

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MaxSteps is the length of the longest chain.
const MaxSteps = 64

// Op is what a step does. The values are those in chain.cu.
type Op uint8

// The operations.
const (
	Blur Op = iota + 1
	Sobel
	Threshold
)

// Step is one step of a chain.
type Step struct {
	Op    Op
	Level uint8 // of a Threshold
}

// Chain is steps, in the order in which a frame takes them.
type Chain []Step

const stepNames = "blur, sobel and threshold=LEVEL"

// Parse reads a chain such as "blur,sobel,threshold=96".
func Parse(text string) (Chain, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the chain is empty; its steps are " + stepNames + ", with commas between them")
	}
	if steps := strings.Count(text, ",") + 1; steps > MaxSteps {
		return nil, fmt.Errorf("a chain of %d steps is past the limit of %d", steps, MaxSteps)
	}
	var chain Chain
	for word := range strings.SplitSeq(text, ",") {
		step, err := parseStep(strings.TrimSpace(word))
		if err != nil {
			return nil, fmt.Errorf("step %d of the chain: %w", len(chain)+1, err)
		}
		chain = append(chain, step)
	}
	return chain, nil
}

func parseStep(word string) (Step, error) {
	name, value, hasValue := strings.Cut(strings.ToLower(word), "=")
	op := map[string]Op{"blur": Blur, "sobel": Sobel, "threshold": Threshold}[strings.TrimSpace(name)]
	switch {
	case op == Threshold:
		level, err := strconv.ParseUint(strings.TrimSpace(value), 10, 8)
		if err != nil {
			return Step{}, fmt.Errorf("%q needs a whole level from 0 to 255, as in threshold=96", word)
		}
		return Step{op, uint8(level)}, nil
	case op == 0:
		return Step{}, fmt.Errorf("%q is none of %s", word, stepNames)
	case hasValue:
		return Step{}, fmt.Errorf("%q: %s takes no value; repeat the step for more of it", word, name)
	}
	return Step{Op: op}, nil
}

func (c Chain) String() string {
	words := make([]string, len(c))
	for i, step := range c {
		words[i] = [...]string{Blur: "blur", Sobel: "sobel", Threshold: fmt.Sprint("threshold=", step.Level)}[step.Op]
	}
	return strings.Join(words, ",")
}
