package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestAnActionInAFileOrAVariableNeverActs(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	config := sandbox.WriteFile(t, "agent.yaml", "")
	agent := s.StartAgent("a", "--interval", "100ms", "--config", config)
	held := agent.AwaitPending(20).Buffer.Pending
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(config, []byte("reset: true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	agent.Restart()
	agent.AwaitLog("setting=reset")
	if got := agent.AwaitPending(0).Buffer.Pending; got < held {
		t.Errorf("%d of %d records are left", got, held)
	}

	for _, name := range []string{"OUTVANE_RESET", "OUTVANE_ONCE", "OUTVANE_CHECK_CONFIG"} {
		s.StartAgentWith([]string{name + "=true"}, "b").AwaitLog("setting=" + name)
	}
	s.StartBridge("--config", sandbox.WriteFile(t, "bridge.yaml", "checkConfig: true\n")).AwaitLog("setting=checkConfig")
}

// Every case runs under --check-config, which contacts nobody.
func TestSecretsDoNotLeaveTheMachineUnencrypted(t *testing.T) {
	t.Parallel()
	const agent, bridge, proxy = "outvane-agent", "outvane-bridge", "HTTPS_PROXY=http://me:hunter2@proxy.invalid:3128"
	files := strings.NewReplacer(
		"SECRET", sandbox.WriteFile(t, "secret", "hunter2"),
		"FARCHECK", sandbox.WriteFile(t, "a.yaml", `checks: [{name: A, http: "http://me:hunter2@camera.invalid/"}]`),
		"QUERYCHECK", sandbox.WriteFile(t, "a.yaml", `checks: [{name: A, http: "http://camera.invalid/?apiKey=hunter2"}]`),
		"SAFECHECKS", sandbox.WriteFile(t, "a.yaml", `checks: [{name: A, http: "http://me:hunter2@[::1]/"}, {name: B, http: "http://camera.invalid/?verbose=1"}]`),
	)
	const login, write = " --username me --password-file SECRET", "--remote-write http://store.invalid/write"
	for _, c := range []struct{ program, args, env, refused string }{
		{agent, "--broker mqtt://broker.invalid" + login, "", "broker"},
		{agent, "--broker tcp://192.0.2.7" + login, "", "broker"},
		{agent, "--broker ws://localhost.invalid" + login, "", "broker"},
		{agent, "--broker ws://broker.invalid/mqtt?token=hunter2", "", "broker"},
		{agent, "--broker wss://broker.invalid", proxy, "broker"},
		{agent, "--config FARCHECK", "", "checks[0].http"},
		{agent, "--config QUERYCHECK", "", "checks[0].http"},
		{agent, "--api-listen :9100 --api-token-file SECRET", "", "api-listen"},
		{bridge, "--broker mqtt://broker.invalid" + login, "", "broker"},
		{bridge, write + " --remote-write-token-file SECRET", "", "remote-write"},
		{bridge, write + " --remote-write-username me --remote-write-password-file SECRET", "", "remote-write"},
		{bridge, write + " --remote-write-header authorization=hunter2", "", "remote-write"},
		{bridge, write + " --remote-write-header X-Api-Key=hunter2", "", "remote-write"},
		{bridge, write + "?u=me&p=hunter2", "", "remote-write"},
		{bridge, "--remote-write HTTP://me:hunter2@store.invalid", "", "remote-write"},
		{bridge, "--remote-write https://store.invalid", proxy, "remote-write"},

		{agent, "--broker mqtt://broker.invalid --username me", "", ""},
		{agent, "--broker mqtts://broker.invalid" + login, proxy, ""}, // which takes no proxy
		{agent, "--broker wss://broker.invalid" + login, "HTTPS_PROXY=http://proxy.invalid:3128", ""},
		{agent, "--broker ws://localhost" + login, "HTTP_PROXY=http://me:hunter2@proxy.invalid", ""},
		{agent, "--config SAFECHECKS --api-listen 127.0.0.1:9100 --api-token-file SECRET" + login, "", ""},
		{bridge, write + "?extra_label=site=lyon --remote-write-header X-Scope-OrgID=edge", "", ""},
		{bridge, "--remote-write http://127.0.0.1 --remote-write-token-file SECRET", "", ""},
	} {
		check := func(more string) error {
			args := strings.Fields("--check-config --broker mqtt://127.0.0.1 " + files.Replace(c.args) + more)
			out, err := sandbox.Command{Path: sandbox.Build(t, c.program), Args: args, Env: strings.Fields(c.env)}.Output(t)
			if strings.Contains(out, "hunter2") {
				t.Errorf("%+v: it printed %s", c, out)
			}
			return err
		}
		err := check("")
		if c.refused == "" || err == nil {
			if c.refused != "" || err != nil {
				t.Errorf("%+v: got %v", c, err)
			}
			continue
		}
		_, said, _ := strings.Cut(err.Error(), "exit status 1: "+c.program+": ")
		if !strings.HasPrefix(said, c.refused+": ") || !strings.Contains(said, "--insecure-plaintext") || strings.Contains(said, "hunter2") {
			t.Errorf("%+v: got %v", c, err)
		}
		if err := check(" --insecure-plaintext"); err != nil {
			t.Error(err)
		}
	}
}

func TestATokenInTheBrokersURLIsNeverPrinted(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	refusing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refusing.Close)
	address := "ws://" + refusing.Listener.Addr().String() + "/mqtt"
	broker := []string{"--broker", address + "?token=hunter2"}
	check := func(who, said string) {
		if !strings.Contains(said, address) || strings.Contains(said, "hunter2") {
			t.Errorf("%s should name the broker without its token, and said: %s", who, said)
		}
	}
	for _, command := range []string{"top", "watch", "describe a", "inventory", "doctor", "simulate --devices 1"} {
		out, err := sandbox.Command{Path: sandbox.Build(t, "outvane"), Args: append(strings.Fields(command), broker...)}.Output(t)
		_, stderr, _ := strings.Cut(fmt.Sprint(err), "exit status 1: ") // the command line comes before
		check(command, out+stderr)
	}
	for who, p := range map[string]*sandbox.Process{"the agent": s.StartAgent("a", broker...).Process, "the bridge": s.LaunchBridge(broker...).Process} {
		p.AwaitLog("cannot connect to the broker")
		check(who, p.Log())
	}
}

func TestInstallScriptSendsNoLoginUnencrypted(t *testing.T) {
	t.Parallel()
	// The script refuses the architecture next, so it fetches nothing.
	for args, want := range map[string]string{
		"http://me:pw@files.invalid/dist":                      "--insecure-plaintext",
		"http://me:pw@127.0.0.1.invalid":                       "--insecure-plaintext",
		"http://me:pw@files.invalid/dist --insecure-plaintext": "--arch: use",
		"http://me:pw@[::1]:8080/dist":                         "--arch: use",
		"https://me:pw@files.invalid":                          "--arch: use",
		"http://files.invalid/a@b":                             "--arch: use",
	} {
		_, err := sandbox.Command{Path: "sh", Args: strings.Fields("scripts/install.sh --arch none " + args), Dir: sandbox.Root(t)}.Output(t)
		if _, said, _ := strings.Cut(fmt.Sprint(err), "install.sh: "); !strings.Contains(said, want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestTheReceiversTokenFollowsNoRedirect(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the bridge followed a redirect")
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	t.Cleanup(receiver.Close)
	bridge := s.StartBridge("--remote-write", receiver.URL, "--remote-write-token-file", sandbox.WriteFile(t, "token", "hunter2"))
	s.StartAgent("a")
	bridge.AwaitLog("redirects")
}
