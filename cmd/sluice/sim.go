package main

type simCommand struct {
	Ring      simRingCommand      `cmd:"" help:"A copy/compute ring with barriers."`
	Streams   simStreamsCommand   `cmd:"" help:"Uploads, kernels and downloads on a GPU's streams."`
	Gemm      simGemmCommand      `cmd:"" help:"A matrix product on an accelerator's tile pipeline."`
	Transfer  simTransferCommand  `cmd:"" help:"A message from one of its processing elements to another."`
	Allreduce simAllreduceCommand `cmd:"" help:"An all-reduce over its cubes and packages."`
	Run       simRunCommand       `cmd:"" help:"Your own kernel, written in Starlark."`
	Report    simReportCommand    `cmd:"" help:"Draw the accelerator, and put a whole study of it on one HTML page."`
	Machine   simMachineCommand   `cmd:"" help:"Print its machine file, with every key explained."`
	Example   simExampleCommand   `cmd:"" help:"Print an example of a machine file or a kernel."`
}
