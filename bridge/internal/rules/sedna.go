package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/internal/placement"
	"github.com/outvane/outvane/topics"
)

// workerFailed is a type of our own. Sedna's Failed is its controller's to write.
const workerFailed = "WorkerFailed"

// The metrics of Sedna's joint inference worker.
const (
	inferenceNumber   = "inferenceNumber"
	hardExampleNumber = "hardExampleNumber"
	uploadCloudRatio  = "uploadCloudRatio"
)

var sednaVersion = schema.GroupVersion{Group: "sedna.io", Version: "v1alpha1"}

func jointInferenceService() Rule {
	return Rule{
		Kind:           sednaVersion.WithKind("JointInferenceService"),
		Apply:          applySedna,
		Clear:          clearSedna,
		DefaultDevices: placement.EdgeWorkerNode,
	}
}

func featureExtractionService() Rule {
	return Rule{Kind: sednaVersion.WithKind("FeatureExtractionService"), Apply: applySedna, Clear: clearSedna}
}

// worker is what one fresh report says, its counters aside.
type worker struct {
	phase   string
	failed  bool
	numbers map[string]float64
	texts   map[string]string
}

func parseWorker(r Report) (worker, error) {
	var status topics.WorkerStatus
	if err := decode("status", r.Status, &status); err != nil {
		return worker{}, err
	}
	w := worker{
		phase: status.Phase, failed: strings.EqualFold(status.Status, "failed"),
		numbers: map[string]float64{}, texts: map[string]string{},
	}
	// The two times differ in every message. The two totals count only as
	// counters, where the agent copies them, because those are checkpointed.
	for _, name := range []string{"startTime", "updateTime", inferenceNumber, hardExampleNumber} {
		delete(status.OwnerInfo, name)
	}
	for name, raw := range status.OwnerInfo {
		var number *float64
		if json.Unmarshal(raw, &number) == nil && number != nil {
			w.numbers[name] = *number
		} else {
			w.texts[name] = asText(raw)
		}
	}
	maps.Copy(w.numbers, r.Metrics)
	return w, cmp.Or(checkNames("status.ownerInfo", status.OwnerInfo), checkNames("metrics", r.Metrics))
}

// asText returns a string as it is, and any other valid JSON without its spaces.
func asText(raw json.RawMessage) string {
	var s *string
	if json.Unmarshal(raw, &s) == nil && s != nil {
		return *s
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, raw)
	return compact.String()
}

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
	var failed []string
	var anyWorker, anyReadings bool
	counters := readAll(in, &out, parseCounters)
	for i, device := range readFresh(in, &out, parseWorker) {
		for _, r := range device.reports {
			values.addReadings(r)
			anyWorker = anyWorker || len(r.Status) > 0
			anyReadings = anyReadings || len(r.value.numbers)+len(r.value.texts) > 0
			if r.value.failed {
				failed = append(failed, quoting(device.name+"/"+r.Source, r.value.phase))
			}
		}
		for _, r := range counters[i].reports {
			for name, n := range r.value {
				values.numbers[name], values.counted[name] = append(values.numbers[name], n), true
			}
		}
	}

	metrics := values.combine(combineOverrides(object, &out))
	ours := len(metrics) > 0 || len(in.Written) > 0
	if anyWorker && !anyReadings && !anyStale(in) {
		// Workers that speak without ownerInfo leave the metrics alone.
		for _, old := range get[[]any](object, "status", "metrics") {
			if _, ok := metrics[text(old, "key")]; !ok {
				metrics[text(old, "key")] = text(old, "value")
			}
		}
	}
	if ours {
		var list []sednaMetric
		for _, key := range slices.Sorted(maps.Keys(metrics)) {
			list = append(list, sednaMetric{key, metrics[key]})
		}
		setList(object, fit(&out, "status.metrics", list, maxListBytes), "status", "metrics")
		if len(list) > 0 {
			out.Written = []string{"metrics"}
		}
	}

	if len(failed) == 0 {
		removeCondition(object, workerFailed)
	} else {
		message := "These workers say that they failed: " + enumerate(failed)
		setCondition(object, condition{kind: workerFailed, status: true, reason: workerFailed, message: message}, in.Now)
	}
	return out
}

func (v sednaValues) addReadings(r parsed[worker]) {
	for name, n := range r.value.numbers {
		if _, counted := r.Counters[name]; !counted {
			v.numbers[name] = append(v.numbers[name], n)
		}
	}
	for name, s := range r.value.texts {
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
		if v.counted[name] || name == inferenceNumber || name == hardExampleNumber {
			how = "sum"
		}
		metrics[name] = formatNumber(arithmetic[cmp.Or(overrides[name], how)](numbers))
	}
	hard, all := v.numbers[hardExampleNumber], v.numbers[inferenceNumber]
	overridden := overrides[uploadCloudRatio] != "" && len(v.numbers[uploadCloudRatio]) > 0
	if len(hard) > 0 && len(all) > 0 && !overridden {
		ratio := 0.0
		if total := sum(all); total != 0 {
			ratio = within(sum(hard)/total, math.MaxFloat64)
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
	for pair := range strings.SplitSeq(annotation(object, combineAnnotation), ",") {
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
			enumerate(invalid), combineAnnotation)
	}
	return overrides
}

func clearSedna(object *unstructured.Unstructured, written []string) {
	if len(written) > 0 {
		remove(object, "status", "metrics")
	}
	removeCondition(object, workerFailed)
}
