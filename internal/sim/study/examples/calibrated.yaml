# The default machine, calibrated to published all-reduce times.
#
# Those are 12.0, 21.4 and 24.3 µs for 64 KiB on a 2×3 torus, with slots in TCM,
# HBM and SRAM. They come from another simulator, not from hardware, and the
# values here were chosen to match them: that is no validation.
format_version: 1
queue:
  setup_ns: 232
# These are defaults, and as much assumptions of the calibration.
cubes:
  rows: 4
  cols: 4
  link_gbs: 128
packages:
  link_gbs: 128
sram:
  gbs: 512
pe:
  math_elements_per_ns: 256
