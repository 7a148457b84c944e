//go:build slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// The shipped rules, unchanged, so this takes their five minutes.
func TestSlowADeadDeviceAndADeadSiteReachTheWebhook(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	alertmanager := sandbox.StartAlertmanager(t)
	bridge := s.StartBridge("--alertmanager-url", alertmanager.URL)
	agents := map[string]*stack.Agent{}
	for name, site := range map[string]string{"dead": "nice", "alive": "nice", "a": "lyon", "b": "lyon"} {
		agents[name] = s.StartAgent(name, "--labels", "site="+site)
		agents[name].AwaitDrained()
	}
	killed := time.Now()
	for _, name := range []string{"dead", "a", "b"} {
		agents[name].Kill()
	}
	if watchdog := alertmanager.Await(t, "OutvaneWatchdog", "firing"); watchdog.Labels["fleet"] != s.Fleet {
		t.Errorf("the watchdog is %+v", watchdog)
	}
	time.Sleep(time.Until(killed.Add(5 * time.Minute))) // the rules' own wait
	if site := alertmanager.Await(t, "OutvaneSiteOffline", "firing"); site.Annotations["summary"] != "All 2 devices at lyon are offline." {
		t.Errorf("the site's alert is %+v", site)
	}
	alertmanager.Await(t, "OutvaneDeviceOffline", "firing")
	if page, err := sandbox.Get(bridge.ConsoleURL + "/api/v1/alerts"); !strings.Contains(page, "dead is offline.") {
		t.Errorf("the bridge lists %s, %v", page, err)
	}

	agents["dead"].Restart()
	alertmanager.Await(t, "OutvaneDeviceOffline", "resolved")
	for _, alert := range alertmanager.Notified("OutvaneDeviceOffline", "firing") {
		if alert.Labels["device"] != "dead" {
			t.Errorf("the webhook also got %+v", alert)
		}
	}
	if strings.Contains(bridge.Log(), "Evaluating rule failed") {
		t.Errorf("the bridge's log is:\n%s", bridge.Log())
	}
}
