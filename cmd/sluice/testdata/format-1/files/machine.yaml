# An accelerator for sluice sim. A key that is left out keeps its default. 1 GB/s is one byte per ns.
format_version: 1
topology: torus                # ring | torus | mesh: how the packages are joined
packages:
  rows: 2                      # a ring has rows × cols packages
  cols: 3
  link_gbs: 128                # between packages, in each direction
  link_latency_ns: 0           # of each such hop
cubes:
  rows: 4                      # the mesh of cubes in a package
  cols: 4
  link_gbs: 128                # between cubes, in each direction
  link_latency_ns: 0           # of each such hop
routers:
  rows: 2                      # the mesh of routers in a cube, with one PE each
  cols: 4
  link_gbs: 256                # between routers, and to their PEs, in each direction
  link_latency_ns: 0           # of each such hop
hbm:
  channels: 1                  # in a cube, spread evenly over its routers
  interleave_bytes: 4096       # the next so many addresses are on the next channel
  channel_gbs: 256             # a channel serves one read at a time
  link_gbs: 256                # between a channel's controller and its router
  latency_ns: 0                # of each access
  duplex: full                 # full | half: with half, reads and writes take turns
  arbitration: fifo            # fifo | reads_first | writes_first: whose turn it is, with half duplex
sram:
  gbs: 512                     # a cube's shared bank, which can hold the slots of queues
  link_gbs: 128                # between the bank and router 0
  latency_ns: 0                # of each access
pe:
  setup_ns: 0                  # the scheduler's time for each load, store, product or math command
  tcm_bytes: 2097152           # private memory; a run that needs more gets a warning
  tcm_gbs: 512                 # limits fetch, store, DMA and slots in TCM
  fetch_store_ports: separate  # separate | shared: between TCM and the registers
  tile_m: 16                   # a tile multiplies m × k by k × n elements
  tile_k: 64
  tile_n: 32
  element_bytes: 2
  gemm_macs_per_ns: 4096       # multiply-adds of the GEMM engine
  math_elements_per_ns: 256    # of the math engine
  read_ahead_tiles: 0          # tiles between their read and the end of their GEMM; 0 is no limit
  load: blocking               # blocking | streamed: a streamed operand comes tile by tile, during the product
queue:
  memory: tcm                  # tcm | sram | hbm: where the receiver's slots are
  slots: 4                     # for each pair of PEs, and so its credits
  credit_bytes: 16             # the packet that returns a slot
  setup_ns: 0                  # the sender's time for each message
links:                         # those that differ, such as - {from: p0, to: p1, gbs: 64, latency_ns: 50}
