package sandbox

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Alertmanager is a running Alertmanager, which sends each alert to a webhook at once.
type Alertmanager struct {
	*Process
	URL string

	mu       sync.Mutex
	notified []Notification
}

// Notification is one alert, as the webhook got it.
type Notification struct {
	Status      string            `json:"status"` // firing or resolved
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// StartAlertmanager starts Alertmanager and its webhook, and waits until they are ready.
func StartAlertmanager(t T) *Alertmanager {
	t.Helper()
	addr, dir := FreeAddr(t), t.TempDir()
	a := &Alertmanager{URL: "http://" + addr}
	webhook := httptest.NewServer(http.HandlerFunc(a.receive))
	t.Cleanup(webhook.Close)

	config := filepath.Join(dir, "alertmanager.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
route: {receiver: test, group_by: ["..."], group_wait: 0s, group_interval: 1s}
receivers: [{name: test, webhook_configs: [{url: %q}]}]
`, webhook.URL), 0o600))
	program, err := filepath.EvalSymlinks(Tool(t, "prometheus-alertmanager"))
	must(t, err)
	a.Process = Command{
		Path: program, Dir: filepath.Dir(program), // scripts/tools.sh says why
		Args:  []string{"--config.file=" + config, "--storage.path=" + dir, "--web.listen-address=" + addr, "--cluster.listen-address="},
		Ready: Healthy(a.URL + "/-/ready"),
	}.Start(t)
	return a
}

func (a *Alertmanager) receive(w http.ResponseWriter, request *http.Request) {
	var message struct {
		Alerts []Notification `json:"alerts"`
	}
	if err := json.NewDecoder(request.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.notified = append(a.notified, message.Alerts...)
}

// Notified returns what the webhook has got of the alerts with this name and status.
func (a *Alertmanager) Notified(name, status string) []Notification {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.notified), func(n Notification) bool { return n.Labels["alertname"] != name || n.Status != status })
}

// Await waits until the webhook has got such an alert, and returns the first.
func (a *Alertmanager) Await(t T, name, status string) Notification {
	t.Helper()
	Eventually(t, name+" to be "+status, func() error {
		if len(a.Notified(name, status)) == 0 {
			return fmt.Errorf("the webhook has not heard that it is %s", status)
		}
		return nil
	})
	return a.Notified(name, status)[0]
}
