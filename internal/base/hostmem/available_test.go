package hostmem

import (
	"testing"
	"testing/fstest"
)

func TestAvailableIsWhatTheTightestGroupHasLeft(t *testing.T) {
	const (
		free      = 1000 << 10
		unlimited = "9223372036854771712\n"
		v1        = "40 36 0:36 / /cg/cpu rw shared:9 - cgroup cgroup rw,cpu\n41 36 0:37 / /cg/memory rw shared:10 - cgroup cgroup rw,memory\n"
		v2        = "46 36 0:42 / /cg/unified rw - cgroup2 cgroup2 rw,memory_recursiveprot\n"
		step      = "5:cpu:/other\n4:memory:/slurm/job_7/step_0\n0::/\n"
	)
	type files map[string]string
	for name, c := range map[string]struct {
		groups, mounts string
		files          files
		want           int
	}{
		"no groups": {want: free},
		"v1 without a limit": {step, v1 + v2, files{
			"cg/memory/slurm/job_7/step_0/memory.limit_in_bytes": unlimited, "cg/memory/other/memory.limit_in_bytes": "1\n"}, free},
		"v1": {step, v1 + v2, files{"cg/memory/slurm/job_7/step_0/memory.limit_in_bytes": "5000\n"}, 5000},
		"v1 with a parent's limit, and other steps": {step, v1, files{
			"cg/memory/slurm/job_7/step_0/memory.limit_in_bytes": unlimited,
			"cg/memory/slurm/job_7/memory.limit_in_bytes":        "5000\n",
			"cg/memory/slurm/job_7/memory.usage_in_bytes":        "4900\n",
			"cg/memory/slurm/job_7/memory.stat":                  "inactive_file 7\ntotal_inactive_file 3000\ntotal_active_file 900\n"}, 4000},
		"v1 with a parent that leaves out its children": {step, v1, files{
			"cg/memory/slurm/job_7/step_0/memory.limit_in_bytes": "8000\n", "cg/memory/slurm/job_7/step_0/memory.use_hierarchy": "0\n",
			"cg/memory/slurm/job_7/memory.limit_in_bytes": "5000\n", "cg/memory/slurm/job_7/memory.use_hierarchy": "0\n"}, 8000},
		"v1 in a container, with a limit above it": {"4:cpu,memory:/pods/a:b\n", `9 8 0:3 /pods/a:b /my\040cg ro - cgroup cgroup rw,cpu,memory`, files{
			"my cg/memory.limit_in_bytes": unlimited, "my cg/memory.stat": "hierarchical_memory_limit 6000\n"}, 6000},
		"v1 with another group's mount": {step, "9 8 0:3 /slurm/job /cg ro - cgroup cgroup rw,memory\n", files{"cg/memory.limit_in_bytes": "1\n"}, free},
		"v2 with a parent's limit, and other steps": {"0::/job/step\n", v1 + v2, files{
			"cg/unified/job/step/memory.max": "max\n", "cg/unified/job/memory.max": "5000\n",
			"cg/unified/job/memory.current": "4900\n", "cg/unified/job/memory.stat": "inactive_file 3000\nactive_file 900\n"}, 4000},
		"v2 that throttles":        {"0::/job\n", v2, files{"cg/unified/job/memory.max": "max\n", "cg/unified/job/memory.high": "3000\n"}, 3000},
		"v2 past its limit":        {"0::/job\n", v2, files{"cg/unified/job/memory.high": "3000\n", "cg/unified/job/memory.current": "3100\n"}, 0},
		"v2 in a namespace":        {"0::/\n", v2, files{"cg/unified/memory.max": "2000\n"}, 2000},
		"v2 outside its namespace": {"0::/../other\n", v2, files{"cg/unified/memory.max": "2000\n"}, free},
		"v2 above the free memory": {"0::/\n", v2, files{"cg/unified/memory.max": "2000000\n"}, free},
	} {
		root := fstest.MapFS{
			"proc/meminfo":        {Data: []byte("MemTotal:    4000 kB\nMemAvailable:    1000 kB\n")},
			"proc/self/cgroup":    {Data: []byte(c.groups)},
			"proc/self/mountinfo": {Data: []byte(c.mounts)},
		}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := (system{root}).available(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
	if got := (system{fstest.MapFS{}}).available(); got != unknownLimit {
		t.Errorf("a system that says nothing has %d", got)
	}
}

func BenchmarkAvailable(b *testing.B) {
	for b.Loop() {
		Available()
	}
}
