package kinds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/outvane/outvane/topics"
)

// The totals of Sedna's joint inference worker.
const (
	InferenceNumber   = "inferenceNumber"
	HardExampleNumber = "hardExampleNumber"
)

// Worker is what a Sedna worker says, its counters aside.
type Worker struct {
	Phase   string
	Failed  bool
	Numbers map[string]float64
	Texts   map[string]string
}

// ParseWorker reads a report about one of Sedna's services.
func ParseWorker(r topics.ReportBody) (Worker, error) {
	var status topics.WorkerStatus
	if err := decode("status", r.Status, &status); err != nil {
		return Worker{}, err
	}
	w := Worker{
		Phase: status.Phase, Failed: strings.EqualFold(status.Status, "failed"),
		Numbers: map[string]float64{}, Texts: map[string]string{},
	}
	// The two times are dropped because they differ in every message. The agent copies the two
	// totals into the report's counters, and only those are used, because counters are checkpointed.
	for _, name := range []string{"startTime", "updateTime", InferenceNumber, HardExampleNumber} {
		delete(status.OwnerInfo, name)
	}
	for name, raw := range status.OwnerInfo {
		var number *float64
		if json.Unmarshal(raw, &number) == nil && number != nil {
			w.Numbers[name] = *number
		} else {
			w.Texts[name] = asText(raw)
		}
	}
	maps.Copy(w.Numbers, r.Metrics)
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
