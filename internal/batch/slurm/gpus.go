package slurm

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	// Among the options of sbatch, some ask for GPUs, and others, such as --mem-per-gpu, only make sense with them.
	aboutGPUs        = regexp.MustCompile(`^(-G|--gres|--[\w-]*gpu|--tres-per-task=.*(gpu|mps|shard))`)
	variableAboutGPU = regexp.MustCompile(`^SBATCH_(GRES|\w*GPU|TRES_PER_TASK=.*(gpu|mps|shard))`)

	countsGPUs = regexp.MustCompile(`^(-G|--gpus)`)
	// In a list of resources, mps and shard are shares of a GPU.
	listsGPUs = regexp.MustCompile(`(^|,)(gres[/:])?(gpu|mps|shard)($|[,:=])`)
)

// asksForGPUs reports whether sbatch would, with these options and this environment.
func asksForGPUs(options []string) bool {
	for _, variable := range []string{"SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_SOCKET", "SBATCH_GPUS_PER_TASK"} {
		if os.Getenv(variable) != "" {
			return true
		}
	}
	for option, variable := range map[string]string{"--gres=": "SBATCH_GRES", "--tres-per-task=": "SBATCH_TRES_PER_TASK"} {
		list := os.Getenv(variable)
		for _, word := range options {
			if value, found := strings.CutPrefix(word, option); found {
				list = value
			}
		}
		if listsGPUs.MatchString(list) {
			return true
		}
	}
	return slices.ContainsFunc(options, countsGPUs.MatchString)
}

// hideOthersGPUs is a line of a script. Not every cluster confines a job to the
// cards that it was given, and Slurm names none to a job that was given none.
const hideOthersGPUs = `[[ -n ${SLURM_JOB_GPUS-} || ${SLURM_GPUS_ON_NODE:-0} != 0 ]] || export CUDA_VISIBLE_DEVICES=`

// givenGPUs matches the variables of that line, which a job would inherit from the one that submits it.
var givenGPUs = regexp.MustCompile(`^SLURM_(JOB_GPUS|GPUS_ON_NODE)=`)
