#!/usr/bin/env bash
# Compiles each CUDA source to the PTX that is committed beside it. Needs nvcc
# 12.9 on the PATH.
#
# A driver refuses PTX newer than itself, and nvcc always claims its own version.
# So the files claim that of CUDA 12.0, less a newer hint about loads, and ptxas
# checks that they keep to it.
set -euo pipefail
cd "$(dirname "$0")/.."
git ls-files --cached --others --exclude-standard '*.cu' | while read -r source; do
  ptx=${source%.cu}.ptx
  nvcc -ccbin g++ -std=c++17 -arch=compute_75 -fmad=false -Werror all-warnings -ptx -o "$ptx" "$source"
  sed -i -e 's/^\.version .*/.version 8.0/' -e '/\.pragma "used_bytes_mask/d' "$ptx"
  ptxas -arch=sm_75 -o /dev/null "$ptx"
done
