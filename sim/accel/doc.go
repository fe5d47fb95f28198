// Package accel simulates an accelerator of many chips: packages in a ring,
// torus or mesh, which hold cubes, which hold processing elements (PEs) on a
// mesh of routers, with SRAM and HBM.
//
// Gemm, Transfer, AllReduce and Run each take a Machine and a configuration,
// and return a result whose Outcome says what bound it. Contention comes from
// transfers that queue for links and channels. Results depend on nothing but
// the arguments, and any number of simulations may run at once.
//
// Times are in nanoseconds and rates in GB/s, which is bytes per nanosecond.
package accel
