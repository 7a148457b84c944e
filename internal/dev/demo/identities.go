package main

import (
	"net"
	"path/filepath"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// startBroker makes the fleet's authority, and runs mosquitto from its folder, as an install does.
func (d *demo) startBroker() {
	d.folder = d.scope.TempDir()
	addr := sandbox.FreeAddr(d.scope)
	_, devicePort, _ := net.SplitHostPort(sandbox.FreeAddr(d.scope))
	d.inFolder("init", "--host", addr, "--device-port", devicePort)
	d.Broker = sandbox.StartBrokerFrom(d.scope, filepath.Join(d.folder, "outvane-pki"), addr)
}

func (d *demo) inFolder(args ...string) {
	if out, err := (sandbox.Command{Path: d.tool, Args: args, Dir: d.folder}).Output(d.scope); err != nil {
		d.scope.Fatalf("%v\n%s", err, out)
	}
}

// bundle returns a path such as that of "bridge" or "devices/a".
func (d *demo) bundle(name string) string {
	return filepath.Join(d.folder, "outvane-pki", d.Fleet, name+".yaml")
}

// enroll returns the device's bundle.
func (d *demo) enroll(name, labels string) string {
	d.inFolder("enroll", name, "--labels", labels)
	return d.bundle("devices/" + name)
}
