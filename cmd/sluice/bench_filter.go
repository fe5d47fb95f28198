package main

import (
	"context"

	"github.com/sluice-xray/sluice/internal/bench"
)

type benchFilterFlags struct{}

func (b *benchCommand) filter(context.Context, *console, bench.Options) error {
	return usagef("not built yet")
}
