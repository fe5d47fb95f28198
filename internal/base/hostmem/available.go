package hostmem

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// unknownLimit applies where the system does not say what it has.
const unknownLimit = 1 << 40

// Available returns the free memory, or what the process's control groups have
// left, as Slurm and containers limit them, if that is less.
func Available() int { return system{os.DirFS("/")}.available() }

// system is the kernel's files, from the root on.
type system struct{ fs.FS }

// controller names the files of one version of the kernel's memory controller.
type controller struct {
	filesystem string
	name       string // in the lists of controllers and of mount options; v2 has none
	limits     []string
	usage      string
	cache      []string // the keys of memory.stat for what the kernel can reclaim, in a group and below it
}

var controllers = []controller{
	{"cgroup", "memory", []string{"memory.limit_in_bytes"}, "memory.usage_in_bytes", []string{"total_active_file", "total_inactive_file"}},
	// Past memory.high a process is not killed, but throttled until it hardly moves.
	{"cgroup2", "", []string{"memory.max", "memory.high"}, "memory.current", []string{"active_file", "inactive_file"}},
}

func (s system) available() int {
	available := unknownLimit
	if kB, found := valueOf(s.read("/proc/meminfo"), "MemAvailable:"); found {
		available = kB << 10
	}
	memberships, mounts := s.read("/proc/self/cgroup"), s.read("/proc/self/mountinfo")
	for _, c := range controllers {
		for i, folder := range c.folders(memberships, mounts) {
			// Old kernels let a group of v1 leave out those below it.
			if shared, found := s.number(folder, "memory.use_hierarchy"); i == 0 || !found || shared != 0 {
				available = min(available, s.room(c, folder))
			}
		}
	}
	return available
}

// folders returns those of the process's group and of its ancestors, as far as they are mounted.
func (c controller) folders(memberships, mounts string) (folders []string) {
	group := ""
	for line := range strings.Lines(memberships) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 && lists(fields[1], c.name) {
			group = fields[2]
		}
	}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(kind) < 3 || kind[0] != c.filesystem || c.name != "" && !lists(kind[2], c.name) {
			continue
		}
		// A container may have only its own group mounted, and a group outside its namespace starts with "/..".
		root, point := unescape(place[3]), unescape(place[4])
		below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(root, "/")+"/")
		if group == "" || !inside || strings.HasPrefix(below, "../") {
			continue
		}
		for below = path.Clean(below); below != "." && below != "/"; below = path.Dir(below) {
			folders = append(folders, path.Join(point, below))
		}
		folders = append(folders, point)
	}
	return folders
}

// room returns how much more a group and those below it may take.
func (s system) room(c controller, folder string) int {
	limit := unknownLimit
	for _, name := range c.limits {
		if bytes, found := s.number(folder, name); found {
			limit = min(limit, bytes)
		}
	}
	// Only v1 tells the limits of ancestors that are not mounted.
	stat := s.read(path.Join(folder, "memory.stat"))
	if inherited, found := valueOf(stat, "hierarchical_memory_limit"); found {
		limit = min(limit, inherited)
	}
	if limit == unknownLimit {
		return limit
	}
	used, _ := s.number(folder, c.usage)
	for _, key := range c.cache {
		cached, _ := valueOf(stat, key)
		used -= cached
	}
	return max(limit-max(used, 0), 0)
}

// read returns nothing for a file that is not there.
func (s system) read(file string) string {
	text, _ := fs.ReadFile(s, strings.TrimPrefix(file, "/"))
	return string(text)
}

func (s system) number(folder, name string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(s.read(path.Join(folder, name))))
	return n, err == nil
}

// valueOf returns the number that follows a key at the start of a line.
func valueOf(text, key string) (int, bool) {
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, key+" "); found {
			digits, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			n, err := strconv.Atoi(digits)
			return n, err == nil
		}
	}
	return 0, false
}

func lists(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
