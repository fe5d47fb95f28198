# A channel of HBM for each PE, and streamed loads on paths wide enough for both operands.
format_version: 1
routers:
  link_gbs: 512
hbm:
  channels: 8
  channel_gbs: 512
  link_gbs: 512
pe:
  load: streamed
