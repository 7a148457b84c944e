package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// consoleVisitor keeps its cookies, as a browser does.
type consoleVisitor struct {
	t      *testing.T
	base   string
	client *http.Client
}

func visitConsole(t *testing.T, base string) consoleVisitor {
	jar, _ := cookiejar.New(nil) // it has no error
	return consoleVisitor{t, base, &http.Client{Jar: jar, Timeout: sandbox.Timeout}}
}

// get returns the status and the body, as one text.
func (v consoleVisitor) get(path string) string {
	response, err := v.client.Get(v.base + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a part matches no pattern
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (v consoleVisitor) await(path string, patterns ...string) (page string) {
	v.t.Helper()
	sandbox.Eventually(v.t, "the console's "+path, func() error {
		page = v.get(path)
		return showsAll(page, patterns...)
	})
	return page
}

func TestTheConsoleShowsTheFleetToWhoeverHasSignedIn(t *testing.T) {
	s, token := newStack(t), sandbox.WriteFile(t, "token", "sesame-for-the-console\n")
	bridge, name := s.StartBridge("--console-token-file", token), named(s, "pi")
	agent := s.StartAgent(name, "--labels", "site=oslo")
	s.Cluster.Apply(t, fmt.Sprintf(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {password: hunter2}},
  metadata: {name: %s, labels: {outvane.dev/fleet: %s}, annotations: {outvane.dev/selector: device.outvane.dev/site=oslo}}}`, name, s.Fleet))
	v := visitConsole(t, bridge.ConsoleURL)
	v.await("/v1/fleet", "^401 ")

	out, err := sandbox.Command{Path: sandbox.Build(t, "outvane"), Args: []string{"console", "--url", bridge.ConsoleURL, "--token-file", token}}.Output(t)
	_, path, found := strings.Cut(out, bridge.ConsoleURL)
	if err != nil || !found || strings.Contains(out, "sesame-for-the-console") {
		t.Fatalf("outvane console printed %q: %v", out, err)
	}
	v.await(strings.Fields(path)[0], "^200 ")
	v.await("/v1/fleet?label=site=oslo", `"name":"`+name+`","state":"(ready|degraded)"`, `"cpuPercent":`)

	agent.Do(http.MethodGet, "/v1/assignments/edgeservice/default/"+name+"?wait=1m", "")
	agent.Do(http.MethodPut, "/v1/reports/edgeservice/default/"+name, `{"status": {"phase": "Ready"}, "metrics": {"fps": 30}}`)
	shown := v.await("/v1/objects/edgeservice/default/"+name, `"health":"good","state":"Ready".*"assigned":1,"ready":1`)
	if shown += v.await("/v1/devices/"+name+"?range=1m", `"title":"CPU"`, `"title":"fps"`, `"phase":"Ready"`); strings.Contains(shown, "hunter2") {
		t.Errorf("the spec is shown: %s", shown)
	}

	agent.Link.Cut()
	v.await("/v1/fleet", `"subject":"`+name+`","reason":"Offline: `)
	v.await("/v1/objects/edgeservice/default/"+name, `"ready":0,"failed":0,"unknown":1`)
	v.await("/v1/devices/nobody", "^404 ")
}
