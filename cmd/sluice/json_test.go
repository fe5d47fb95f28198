package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/internal/testenv"
)

// jsonRuns make each command print as many of its keys as they can without
// a GPU. A comment tells the forms of one command apart.
const jsonRuns = `
demo -o demo
synth -o run --shape 16x16 --frames 2000 --darks 100 --photons 6
synth -o hard --shape 16x16 --frames 2000 --darks 100 --photons 6 --energy 2360
synth -o line --shape 16x16 --frames 500 --darks 2 --pattern line
synth -o flawed --shape 16x16 --frames 100 --darks 100 --hot-pixels 1
find flawed/data_master_0.json --dark flawed/dark_master_0.json -o flawed.clust --keep-hot
events flawed/data_master_0.json --dark flawed/dark_master_0.json -o flawed_events.npy --keep-hot
hist flawed/data_master_0.json --dark flawed/dark_master_0.json --bins 5 --range 0:9 -o flawed_spectra.npy
pedestal run/dark_master_0.json -o ped.npy --explain
pedestal g0_master_0.json g1_master_0.json g2_master_0.json -o stages.npy
find run/data_master_0.json --dark run/dark_master_0.json -o a.clust --write-mask bad.npy --trace trace.json --explain
find hard/data_master_0.json --pedestal ped.npy -o b.clust --mask bad.npy --recover --threshold track
find hard/data_master_0.json --pedestal ped.npy -o b2.clust --frames 0:9
find run/data_master_0.json --dark run/dark_master_0.json --common-mode frame --flat a.clust --image found.npy
events run/data_master_0.json --dark run/dark_master_0.json -o events.npy --mask bad.npy --common-mode frame
hist run/data_master_0.json --dark run/dark_master_0.json --bins 50 --range -200:1800 -o h.npy
hist run/data_master_0.json --pedestal ped.npy --bins 50 --range -200:1800 --gate 3 -o gated.npy
hist run/data_master_0.json --bins 50 --range 4000:6000 -o raw.npy
hist hard/data_master_0.json --bins 50 --range 4000:6000 -o raw2.npy
hist a.clust --sensor -o sums.npy
sum run/data_master_0.json --pedestal ped.npy --by cycle=2 --region 0:8,: -o added.npy --series added.csv
calibrate a.clust b.clust --energy 8.05,16.1 -o gain.npy
fit h.npy --model Gaussian --range=-200:200 --start mu=0 --bound sigma=1: -o fits.npy
energy run/data_master_0.json --pedestal ped.npy --gain gain.npy -o kev.npy --photon-energy 8.05 --write-switches switches.npy
energy flawed/data_master_0.json --dark flawed/dark_master_0.json --gain gain.npy -o flawed_kev.npy
image a.clust --flat a.clust --gain gain.npy --energy 6:10 -o image.png --photons photons.npy --etas etas.npy --write-tables tables.json
image photons.npy --flat photons.npy --lone --photon-counts counts.npy -o from_photons.npy
image b.clust --flat a.clust --gain gain.npy --photons hard.parquet
convert photons.npy --lone -o lone.parquet # of photons
info photons.npy # of photons
merge photons.npy hard.parquet -o both.parquet # of photons
image b.clust --flat a.clust --energy 2000:2700 -o other_line.npy
find line/data_master_0.json --pedestal ped.npy --flat line/data_master_0.json --image line.npy -o line.clust
image line.clust --flat line.clust -o line_again.npy
find run/data_master_0.json --pedestal ped.npy --flat a.clust --method matched --image matched.npy
image a.clust --flat a.clust --method matched -o matched_again.npy --photons matched_photons.npy --write-tables matched_tables.json
info matched_photons.npy # of photons
filter run/data_master_0.json --scale 4000:6000 --chain blur -o blurred.npy
convert run/data_master_0.json -o frames.npy # of frames
convert a.clust --energy 900: --roi 0:8,: --reduce 2 --noise-map gain_noise.npy -o chosen.clust # of clusters
compare a.clust b2.clust -o spectra.png
info run/data_master_0.json # of frames
info a.clust # of clusters
info ped.npy # of a pedestal
info h.npy # of a histogram
report a.clust trace.json -o page.html
salvage unfinished
merge raw.npy raw2.npy -o merged.npy # of histograms
submit find run/data_master_0.json --pedestal ped.npy -o all.clust --dry-run
submit find run/data_master_0.json --pedestal ped.npy -o all.clust --plan-only
submit find run/data_master_0.json --pedestal ped.npy -o all.clust --task 0 # --task
merge all.clust.parts -o all.clust # of clusters
submit hist run/data_master_0.json --range 0:9000 -o all.npy --dry-run
sim ring --variant none --explain
sim ring # of a sweep
sim streams --schedule paced --link-gbs 12 --explain
sim streams # of a sweep
sim gemm --shape 32x64x32 --variant ref_ref --explain
sim gemm --shape 32x64x32 --variant ref_ref,load_ref # of a sweep
sim transfer --to p1 --bytes 64 --via dma
sim allreduce --bytes 64
sim run kernel.star
sim report kernel.star --set packages.rows=1 --set cubes.rows=1 --set cubes.cols=1 -o study.html
sim machine
sim example
sim example matmul.star
bench find --shape 20x30 --frames 16 --repeats 1 --size 3 --threads 1
bench hist --frames 2 --repeats 1 --bins 10 --threads 1
bench io --shape 20x30 --frames 16 --repeats 1 --size 3
bench filter --frames 4 --repeats 1 --threads 1 --paced-frames 6
bench live --fps 100 --duration 0.1s
`

func TestJSONKeysAreListed(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs every command")
	}
	t.Parallel()
	keys, sh := keyListing{t, listing{}}, newShell(t)
	writeJungfrau(t, sh.dir)
	testenv.Check(t, os.CopyFS(filepath.Join(sh.dir, "unfinished"), os.DirFS("testdata/format-1/files/unfinished")))
	sh.run("sluice sim example matmul.star > kernel.star")
	for line := range strings.Lines(strings.TrimSpace(jsonRuns)) {
		words := strings.Fields(line)
		if !slices.Contains([]string{"sim", "submit", "bench"}, words[0]) {
			words[1] = ""
		}
		_, form, _ := strings.Cut(line, "#")
		keys.addText(strings.Join(strings.Fields("sluice "+words[0]+" "+words[1]+form), " "), sh.run("sluice --json "+line))
	}
	replayed := sh.start(t.Context(), "sluice --json replay run/data_master_0.json --frames 0:50 --fps 0 --bind tcp://127.0.0.1:30001")
	keys.addText("sluice live", sh.run("sluice --json live tcp://127.0.0.1:30001 --once --stage find --pedestal ped.npy --record live.npy"))
	keys.addText("sluice replay", replayed())
	keys.addText("any failure", sh.run("! sluice --json info nothing.npy"))

	for _, pattern := range []string{"*.*.json", "*tables.json", "all.clust.parts/*.*.json"} {
		paths, _ := filepath.Glob(filepath.Join(sh.dir, pattern))
		for _, path := range paths {
			var header struct{ Kind string }
			text, _ := os.ReadFile(path)
			_ = json.Unmarshal(text, &header) // addText reports a failure
			keys.addText("the file of kind "+header.Kind, text)
		}
	}
	keys.compareWith(t, "testdata/contract/json_keys.txt")
}

type keyListing struct {
	t *testing.T
	listing
}

func (k keyListing) addText(heading string, text []byte) {
	var object map[string]any
	if err := json.Unmarshal(text, &object); err != nil {
		k.t.Fatalf("%s is not one JSON object: %v\n%s", heading, err, text)
	}
	k.addValue(heading, "", object)
}

var (
	snakeCase = regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)*$`)
	// The keys of these objects come from the data, or are listed elsewhere.
	openObjects = []string{"statuses", "medians", "faults", "params", "start", "fix", "bound", "machine", "source_settings", "source_summary"}
)

func (k keyListing) addValue(heading, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if !snakeCase.MatchString(key) {
				k.t.Errorf("%s: %s.%s is not in snake_case", heading, path, key)
			}
			innerPath := strings.TrimPrefix(path+"."+key, ".")
			if _, isObject := inner.(map[string]any); isObject && slices.Contains(openObjects, key) {
				k.add(heading, innerPath+"{}")
			} else {
				k.addValue(heading, innerPath, inner)
			}
		}
	case []any:
		k.add(heading, path+"[]")
		for _, item := range value {
			if _, isObject := item.(map[string]any); isObject {
				k.addValue(heading, path+"[]", item)
			}
		}
	case string:
		k.add(heading, path+`""`)
	case bool:
		k.add(heading, path+"?")
	case float64:
		// A bench measures its floor apart, so a run can beat it.
		bounded := path != "results[].floor_share"
		k.add(heading, path)
		if bounded && strings.HasSuffix(path, "share") && (value < 0 || value > 1) {
			k.t.Errorf("%s: %s is %v, which is no fraction", heading, path, value)
		}
	default:
		k.add(heading, path+"=null")
	}
}
