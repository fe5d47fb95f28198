package main

import (
	"context"

	"github.com/sluice-xray/sluice/internal/bench"
)

type benchLadderFlags struct{}

func (b *benchCommand) ladder(context.Context, *console, bench.Options) error {
	return usagef("not built yet")
}
