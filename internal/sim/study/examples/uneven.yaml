# Made-up latencies for every hop, and one slow, long link between two packages.
format_version: 1
packages:
  link_latency_ns: 100
cubes:
  link_latency_ns: 10
routers:
  link_latency_ns: 1
hbm:
  latency_ns: 2
links:
  - {from: p1, to: p2, gbs: 32, latency_ns: 900}
