package main

import (
	"context"

	"github.com/sluice-xray/sluice/internal/bench"
)

type benchLiveFlags struct{}

func (b *benchCommand) live(context.Context, *console, bench.Options) error {
	return usagef("not built yet")
}
