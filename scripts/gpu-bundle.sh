#!/usr/bin/env bash
# Builds the command and every test that uses a GPU into a folder (build/gpu by
# default) for a Linux x86-64 machine without Go. There, run its run.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-build/gpu}
mkdir -p "$out"
programs=$(mktemp -d)
trap 'rm -r "$programs"' EXIT
export CGO_ENABLED=0 GOOS=linux GOARCH=amd64

commit=$(git describe --always --dirty --abbrev=40)
go build -trimpath -ldflags "-s -w -X github.com/sluice-xray/sluice/internal/bench.commit=$commit" -o "$programs/sluice" ./cmd/sluice
grep -rlE --include='*_test.go' 'testenv\.(NeedGPU|EachBackend)' . | xargs dirname | sort -u | while read -r package; do
  name=${package#./}
  name=${name#internal/}
  go test -c -trimpath -ldflags '-s -w' -o "$programs/${name//\//-}.test" "$package"
done
tar -czf "$out/programs.tar.gz" -C "$programs" . # a third of their size

cat >"$out/run.sh" <<'SCRIPT'
#!/usr/bin/env bash
# Unpacks the programs beside itself and runs the tests, failing without a GPU.
# With --sanitize, also runs the kernels under compute-sanitizer.
set -euo pipefail
cd "$(dirname "$0")"
tar -xzf programs.tar.gz
export SLUICE_REQUIRE_GPU=1
for tests in *.test; do
  echo "== $tests"
  "./$tests"
done
if [[ ${1:-} == --sanitize ]]; then
  # racecheck takes minutes, so the runs go side by side.
  export SLUICE_ONE_THREAD=1
  runs=()
  sanitize() {
    compute-sanitizer --tool "$1" --error-exitcode 1 "./kernel-$2.test" -test.short -test.run "^TestExact/$3" >"$1-$2-$3.log" 2>&1 &
    runs+=($!)
  }
  for tool in memcheck racecheck; do
    for card in 'cuda$' cuda_in cuda_on; do sanitize "$tool" finder "$card"; done
    for kernels in follow hist energy filter resolve; do sanitize "$tool" "$kernels" cuda; done
  done
  status=0
  for run in "${runs[@]}"; do wait "$run" || status=1; done
  tail -n 2 ./*check-*.log
  exit "$status"
fi
SCRIPT
chmod +x "$out/run.sh"
