package accel_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice-xray/sluice/sim/accel"
)

func ExampleGemm() {
	r, err := accel.Gemm(context.Background(), accel.DefaultMachine(), accel.GemmConfig{M: 32, K: 128, N: 128, Variant: "load_ref"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("formula %v ns, simulated %v ns, bound by %s\n", *r.FormulaWall, r.LastGemm, r.Bottleneck)
	// Output: formula 184 ns, simulated 160 ns, bound by p0.c0.hbm0 read
}

func ExampleTransfer() {
	m := accel.DefaultMachine()
	m.Queue.Memory = "sram"
	r, err := accel.Transfer(context.Background(), m, accel.TransferConfig{To: "p1", Via: "queue", Bytes: 4096})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v ns: %v on the links, %v in the slot\n", r.Total, r.Path.Drain, r.Path.Slot)
	// Output: 112 ns: 32 on the links, 80 in the slot
}

func ExampleAllReduce() {
	m, err := accel.ParseMachine("ring.yaml", "topology: ring\nqueue: {setup_ns: 232}")
	if err != nil {
		log.Fatal(err)
	}
	r, err := accel.AllReduce(context.Background(), m, accel.AllReduceConfig{Bytes: 64 << 10})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d right sums after %d messages in a row, and %v ns\n", r.Verified, r.Steps, r.Total)
	// Output: 96 right sums after 13 messages in a row, and 14152 ns
}

func ExampleRun() {
	const source = `
x = tl.tensor([[1, 2], [3, 4]])
def kernel():
    if tl.program_id() == 0:
        tl.send(1, tl.load(x))
    else:
        tl.store(x, 10 * tl.recv(0))
tl.launch(kernel, 2)
print(x.tolist())`
	r, err := accel.Run(context.Background(), accel.DefaultMachine(), accel.RunConfig{Script: "pass.star", Source: source})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Printed[0], r.BytesSent)
	// Output: [[10.0, 20.0], [30.0, 40.0]] 8
}
