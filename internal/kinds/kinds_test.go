package kinds

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestCheckNamesTheCause(t *testing.T) {
	many := map[string]float64{}
	for i := range 281 {
		many[fmt.Sprint("v", i)] = 1
	}
	values, _ := json.Marshal(many)
	camera := []topics.RuleInput{{From: "status.video.codec", Type: TypeString}, {From: "status.ports", Type: TypeInt32, List: true}, {From: "status.x", Type: "later"}}
	for _, c := range []struct{ kind, report, want string }{
		{"edgeservice.outvane.dev", `{"metrics":` + string(values) + `}`, "metrics: found 281 entries: use at most 256"},
		{"edgeservice.outvane.dev", `{"counters":` + string(values) + `}`, "counters: found 281 entries"},
		{"job.batch", `{"status":{"startTime":"today"}}`, `status.startTime: found "today"`},
		{"deployment.apps", `{"status":{"conditions":{}}}`, "status.conditions: found object: use a list"},
		{"service", `{"status":{"loadBalancer":{"ingress":[{}]}}}`, "status.loadBalancer.ingress[0].ip: found none"},
		{"camera.example.com", `{"status":{"video":{"codec":264}}}`, "status.video.codec: found number: use a string"},
		{"camera.example.com", `{"status":{"ports":[80,443],"x":{}}}`, "<nil>"},
		{"camera.example.com", `{"status":[]}`, "status: must be a JSON object"},
	} {
		var report topics.ReportBody
		if err := json.Unmarshal([]byte(c.report), &report); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(Check(c.kind, camera, report)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %.60s: got %s, want %s", c.kind, c.report, got, c.want)
		}
	}
}
