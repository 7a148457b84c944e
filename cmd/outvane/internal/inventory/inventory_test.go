package inventory

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

var now = time.Now().Truncate(time.Second)

func fleet() []*Device {
	state := func(boot, kernel, openssl string) *topics.State {
		return &topics.State{AgentVersion: "v1", Labels: map[string]string{"site": "lyon"}, Inventory: topics.Inventory{
			BootID: boot, KernelVersion: kernel, SerialNumber: "=1+1\x1b[2J", Packages: []topics.PackageInfo{{Name: "openssl", Version: openssl}},
			Interfaces: []topics.InterfaceInfo{{MAC: "aa:00"}, {MAC: "bb:00"}},
		}}
	}
	object := func(name, boot, kernel string, ago time.Duration, stale bool) (d v1alpha1.EdgeDevice) {
		d.Name, d.Labels = name, map[string]string{v1alpha1.DeviceLabelPrefix + "site": "oslo"}
		d.Status.AgentVersion, d.Status.NodeInfo = "v1", v1alpha1.NodeInfo{BootID: boot, KernelVersion: kernel}
		d.Status.Conditions, d.Status.LastVerifiedTime = []metav1.Condition{{Type: topics.Ready, Status: "True"}}, new(metav1.NewTime(now.Add(-ago)))
		if stale {
			d.Status.LastSeenTime, d.Status.LastVerifiedTime = d.Status.LastVerifiedTime, new(metav1.NewTime(now))
		}
		return d
	}
	return Merge([]monitor.Device{
		{Name: "live", Status: monitor.Ready, LastSeen: now.Add(-3 * time.Second), State: state("new", "6.6.31+rpt-rpi-v8", "3.0.15")},
		{Name: "off", Status: monitor.Lost, State: state("b", "5.15.0", "")},
		{Name: "old-copy", Status: monitor.Lost, State: state("earlier", "4.19", "1.1")},
		{Name: "undated", Status: monitor.Stopped, State: state("b", "5.15.7", "3.0.2")},
	}, []v1alpha1.EdgeDevice{
		object("live", "before", "5.15.0", time.Hour, false), object("off", "b", "5.15.0", 72*time.Hour, true),
		object("old-copy", "later", "6.1", time.Hour, true), object("no-bridge", "b", "6.1", 5*time.Hour, false),
		{ObjectMeta: metav1.ObjectMeta{Name: "never"}},
	})
}

func printed(t *testing.T, format string, names ...string) string {
	t.Helper()
	columns, err := ChooseColumns(names, nil, format == show.AsTable)
	var out strings.Builder
	if err != nil || columns.Listing(fleet(), now).Write(&out, format) != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEachAnswerHasItsAge(t *testing.T) {
	want := `DEVICE     ONLINE  AGE      KERNEL             PACKAGE.OPENSSL
live       true    3s       6.6.31+rpt-rpi-v8  3.0.15
never      -       unknown  -                  -
no-bridge  -       5h       6.1                -
off        false   3d       5.15.0             none
old-copy   false   60m      6.1                -
undated    false   unknown  5.15.7             3.0.2
`
	if got := printed(t, show.AsTable, "kernel", "package.openssl"); got != want {
		t.Errorf("got\n%s", got)
	}
	if undated := Undated(fleet()); len(undated) != 1 || undated[0].Name != "undated" {
		t.Errorf("undated: %v", undated)
	}
}

func TestJSONHasTypesAndCSVNoFormula(t *testing.T) {
	var rows []struct {
		AgeSeconds *int
		AsOf       time.Time
		MACs       []string
		Labels     map[string]string
	}
	if err := json.Unmarshal([]byte(printed(t, show.AsJSON)), &rows); err != nil {
		t.Fatal(err)
	}
	if r := rows[3]; *r.AgeSeconds != 72*3600 || !r.AsOf.Equal(now.Add(-72*time.Hour)) || len(r.MACs) != 2 || r.Labels["site"] != "oslo" || rows[5].AgeSeconds != nil {
		t.Errorf("got %+v", rows)
	}
	if got := printed(t, show.AsCSV, "serial"); !strings.Contains(got, `live,true,3,'=1+1\x1b[2J,`) {
		t.Errorf("got\n%s", got)
	}
}

func TestFiltersLeaveNoDeviceOutInSilence(t *testing.T) {
	for question, want := range map[string]string{
		"| kernel=5.15.*":                          "[off undated] [never]",
		"| kernel!=5.15.*":                         "[live no-bridge old-copy] [never]",
		"| Kernel==6.6.31+RPT-rpi-v8":              "[live] [never]",
		"| kernel=5":                               "[] [never]",
		"site=oslo | kernel=5.15.*":                "[off] []",
		"device.outvane.dev/site notin (oslo) |":   "[never undated] []",
		"| package.openssl=3.* macs=BB:00":         "[live undated] [never no-bridge old-copy]",
		"| package.openssl=none kernel=5* os=Deb*": "[] [never off]",
	} {
		labelText, filterTexts, _ := strings.Cut(question, "|")
		selector, err := labels.Parse(labelText)
		if err != nil {
			t.Fatal(err)
		}
		var filters []Filter
		for text := range strings.FieldsSeq(filterTexts) {
			filter, err := ParseFilter(text)
			if err != nil {
				t.Fatal(err)
			}
			filters = append(filters, filter)
		}
		matching, unknown := Select(fleet(), selector, filters)
		var names []string
		for _, d := range matching {
			names = append(names, d.Name)
		}
		if got := fmt.Sprint(names, unknown); got != want {
			t.Errorf("%s: got %s, want %s", question, got, want)
		}
	}
	for text, want := range map[string]string{"kernel": "write FIELD=PATTERN", "kernel=": "write FIELD=PATTERN", "kernal=5": "use kernel, os,", "package.=1": "is no field"} {
		if _, err := ParseFilter(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
