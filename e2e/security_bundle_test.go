package e2e

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
)

func TestExplicitSettingsBeatTheBundle(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a")
	device, file := f.bundle("devices/a"), sandbox.WriteFile(t, "agent.yaml", "fleet: file\nbundle: "+f.bundle("devices/a")+"\n")
	for _, c := range []struct{ program, args, env, want string }{
		{"agent", "--bundle " + device, "", "device a of fleet " + f.Fleet + ", broker " + f.Broker.URL},
		{"agent", "--fleet default --broker mqtts://localhost:1 --bundle " + device, "", "fleet default, broker mqtts://localhost:1"},
		{"agent", "--bundle " + device + " --fleet x --broker mqtts://localhost:1", "", "fleet x, broker mqtts://localhost:1"},
		{"agent", "--bundle " + device, "OUTVANE_FLEET=variable", "fleet variable"},
		{"agent", "--fleet flag", "OUTVANE_BUNDLE=" + device, "device a of fleet flag"},
		{"agent", "--config " + file, "", "device a of fleet file"},
		{"agent", "--bundle " + device + " --name b", "", "differs from the client certificate's name"},
		{"agent", "--bundle " + device + " --broker mqtt://localhost:1", "", "does not use TLS"},
		{"agent", "--bundle " + f.bundle("bridge"), "", "is the bridge's"},
		{"bridge", "--bundle " + f.bundle("bridge"), "", "fleet " + f.Fleet + ", broker " + f.Broker.URL},
		{"bridge", "--bundle " + device, "", "is the device's"},
	} {
		command := sandbox.Command{Path: sandbox.Build(t, "outvane-"+c.program), Args: strings.Fields("--check-config " + c.args), Env: strings.Fields(c.env)}
		out, err := command.Output(t)
		if err != nil {
			out = err.Error()
		}
		if !strings.Contains(out, c.want) {
			t.Errorf("%s %s: got %q, want %q", c.env, command, out, c.want)
		}
	}
}

func TestARunningProgramFollowsItsBundleButKeepsItsName(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a", "b")
	var broker mqtt.Broker
	set := config.NewSet("test", "")
	broker.Declare(set)
	if err := config.Load(set, &struct{}{}, []string{"--bundle", f.bundle("devices/a")}, io.Discard); err != nil {
		t.Fatal(err)
	}
	f.run("init", "--host", "localhost")
	f.run("renew", "a")
	if endpoint, err := broker.Resolve(); err != nil || endpoint.URL.Hostname() != "localhost" {
		t.Errorf("after a renewal: %v and %v", endpoint.URL, err)
	}
	if err := os.Rename(f.bundle("devices/b"), f.bundle("devices/a")); err != nil {
		t.Fatal(err)
	}
	if _, err := broker.Resolve(); err == nil || !strings.Contains(err.Error(), "restart this program") {
		t.Errorf("with another device's bundle: %v", err)
	}
}
