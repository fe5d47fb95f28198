package slurm

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Clusters is a value of Slurm's --clusters: a name, a list of names, or "all".
// The empty one is this machine's own cluster.
type Clusters string

var clustersOption = regexp.MustCompile(`^(?:-M|--clusters?[= ])\s*(.*)$`)

// Clusters returns those among which sbatch would choose.
func (r Resources) Clusters() Clusters {
	chosen := cmp.Or(os.Getenv("SLURM_CLUSTERS"), os.Getenv("SBATCH_CLUSTERS"))
	for _, option := range r.Sbatch {
		if match := clustersOption.FindStringSubmatch(option); match != nil {
			chosen = match[1]
		}
	}
	return Clusters(chosen)
}

func (c Clusters) names() []string { return strings.Split(strings.ToLower(string(c)), ",") }

func (c Clusters) isAll() bool { return slices.Contains(c.names(), "all") }

func (c Clusters) isSeveral() bool { return c.isAll() || len(c.names()) > 1 }

// Include reports whether a cluster is among these.
func (c Clusters) Include(one Clusters) bool {
	return c.isAll() || slices.Contains(c.names(), strings.ToLower(string(one)))
}

// InWords names them in a message.
func (c Clusters) InWords() string {
	if c == "" {
		return "the default cluster"
	}
	return "cluster " + string(c)
}

// options returns what directs any of Slurm's commands to these clusters.
func (c Clusters) options() []string {
	if c == "" {
		return nil
	}
	return []string{"--clusters=" + string(c)}
}
