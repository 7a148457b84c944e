package rules

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// uploadCloudRatio is a metric of Sedna's joint inference worker: hardExampleNumber divided by inferenceNumber.
const uploadCloudRatio = "uploadCloudRatio"

// Another writer's reading becomes ours once we overwrite it, so that it is removed when no device reports it any more.
var sednaMetrics = sharedList{section: "status", field: "metrics", key: "key", maxBytes: maxListBytes, adopts: true}

func init() {
	register("jointinferenceservice.sedna.io", sednaRule)
	register("featureextractionservice.sedna.io", sednaRule)
}

func sednaRule(Options) Rule { return Rule{Apply: applySedna, Clear: clearSedna} }

type sednaMetric struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// sednaValues collects each metric's values in the order of the devices.
type sednaValues struct {
	numbers map[string][]float64
	texts   map[string]string
	counted map[string]bool
}

func applySedna(object *unstructured.Unstructured, in Input) (out Outcome) {
	values := sednaValues{map[string][]float64{}, map[string]string{}, map[string]bool{}}
	var anyWorker, anyReadings bool
	counters := readCounters(in, &out)
	devices := readFresh(in, &out, kinds.ParseWorker)
	for i, device := range devices {
		for _, r := range device.reports {
			values.addReadings(r)
			anyWorker = anyWorker || len(r.Status) > 0
			anyReadings = anyReadings || len(r.value.Numbers)+len(r.value.Texts) > 0
		}
		for _, r := range counters[i].reports {
			for name, n := range r.value {
				values.numbers[name], values.counted[name] = append(values.numbers[name], n), true
			}
		}
	}
	entries := map[string]any{}
	for key, value := range values.combine(combineOverrides(object, &out)) {
		entries[key] = sednaMetric{key, value}
	}
	// Workers that report without ownerInfo leave the metrics alone.
	keep := anyWorker && !anyReadings && !anyStale(in)
	sednaMetrics.upsert(object, entries, migrateOwnedMetrics(object, in.Previous.OwnedEntries), keep, &out)
	setWorkerFailed(object, devices, in, &out)
	slices.Sort(out.OwnedEntries)
	return out
}

func (v sednaValues) addReadings(r parsed[kinds.Worker]) {
	for name, n := range r.value.Numbers {
		if _, counted := r.Counters[name]; !counted {
			v.numbers[name] = append(v.numbers[name], n)
		}
	}
	for name, s := range r.value.Texts {
		if _, taken := v.texts[name]; !taken {
			v.texts[name] = s
		}
	}
}

// combine gives each metric one value. Where some values are numbers, the others do not count.
func (v sednaValues) combine(overrides map[string]string) map[string]string {
	metrics := maps.Clone(v.texts)
	for name, numbers := range v.numbers {
		how := "mean"
		if v.counted[name] || name == kinds.InferenceNumber || name == kinds.HardExampleNumber {
			how = "sum"
		}
		metrics[name] = formatNumber(arithmetic[cmp.Or(overrides[name], how)](numbers))
	}
	hard, all := v.numbers[kinds.HardExampleNumber], v.numbers[kinds.InferenceNumber]
	overridden := overrides[uploadCloudRatio] != "" && len(v.numbers[uploadCloudRatio]) > 0
	if len(hard) > 0 && len(all) > 0 && !overridden {
		ratio := 0.0
		if total := sum(all); total != 0 {
			ratio = clamp(sum(hard)/total, math.MaxFloat64)
		}
		metrics[uploadCloudRatio] = formatNumber(ratio)
	}
	return metrics
}

func formatNumber(n float64) string {
	if n == 0 {
		return "0" // never -0
	}
	return string(encode(n))
}

// combineOverrides reads the annotation "name=sum,name=max".
func combineOverrides(object *unstructured.Unstructured, out *Outcome) map[string]string {
	overrides := map[string]string{}
	var invalid []string
	for pair := range strings.SplitSeq(annotation(object, v1alpha1.CombineAnnotation), ",") {
		name, how, _ := strings.Cut(pair, "=")
		name, how = strings.TrimSpace(name), strings.TrimSpace(how)
		switch {
		case name != "" && arithmetic[how] != nil:
			overrides[name] = how
		case strings.TrimSpace(pair) != "":
			invalid = append(invalid, fmt.Sprintf("%.80q", strings.TrimSpace(pair)))
		}
	}
	if len(invalid) > 0 {
		out.warn("InvalidAnnotation", "Ignored %s in the annotation %s: use name=sum, min, max or mean, with commas between",
			Enumerate(invalid), v1alpha1.CombineAnnotation)
	}
	return overrides
}

func clearSedna(object *unstructured.Unstructured, owned []string) {
	sednaMetrics.upsert(object, nil, migrateOwnedMetrics(object, owned), false, &Outcome{})
	removeCondition(object, workerFailed)
}
