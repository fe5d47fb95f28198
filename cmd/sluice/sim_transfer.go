package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

type simTransferCommand struct {
	From     string           `placeholder:"PE" help:"The sender, by package, cube and PE (default: p0.c0.pe0)."`
	To       []string         `placeholder:"PE" help:"The receiver; several values, here and below, make a sweep (default: a range of distances)."`
	Bytes    payloadSizes     `placeholder:"SIZE" help:"Of a message, such as 512 or 64kB, with 1024 bytes to the kB (default: 16 B to 96 kB)."`
	Via      []string         `placeholder:"WAY" help:"dma, straight into TCM, or queue, through a slot (default: both)."`
	Memory   []string         `placeholder:"M" help:"Where the queue's slots are: tcm, sram or hbm (default: the machine's)."`
	Messages []int            `placeholder:"N" help:"How many to send, back to back (default: 1)."`
	Common   acceleratorFlags `embed:""`
}

func (t *simTransferCommand) Run(ctx context.Context, c *console) error {
	sweep := study.Transfer{From: t.From, To: t.To, Via: t.Via, Memories: t.Memory, Bytes: t.Bytes, Messages: t.Messages}
	return t.Common.simulate(ctx, c, sweep, func(w io.Writer, row any) {
		r := row.(*accel.TransferResult)
		fmt.Fprintf(w, "%s × %s by %s from %s, over %s, into the %s of %s: %.4g GB/s.\n",
			grouped(r.Messages), countOf(r.Bytes, "byte"), r.Via, r.From, words.Count(r.Hops, "link"), strings.ToUpper(r.Memory), r.To, r.Rate)
		if r.Formula != nil {
			writeField(w, "formula", "%s ns", decimalText(*r.Formula))
		}
	})
}
