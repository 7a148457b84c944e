package main

import (
	"fmt"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

// kiosks takes the cause of a change, and its settings.
const kiosks = `apiVersion: outvane.dev/v1alpha1
kind: EdgeConfig
metadata:
  name: kiosks
  annotations: {kubernetes.io/change-cause: %s}
spec:
  selector: {matchLabels: {device.outvane.dev/role: kiosk}}
  rollout: {waves: [1, "100%%"], soak: 2s}
  settings: %s
`

func (d *demo) showRollout() {
	heading("Four more agents start, and one of them loses its link")
	for n := 1; n <= 4; n++ {
		name := fmt.Sprint("kiosk-", n)
		kiosk := d.StartAgentWithConfig(name, "interval: 1s", "--bundle", d.enroll(name, "role=kiosk,site=lab"))
		d.AwaitReason(kiosk.Name, topics.EdgeReady)
		if n == 4 {
			kiosk.Link.Cut()
			d.AwaitReason(kiosk.Name, v1alpha1.ReasonLinkLost)
		}
	}

	heading("An EdgeConfig asks them to run a command. The first refuses, and the rollout halts")
	d.apply(fmt.Sprintf(kiosks, "Check the camera", "{interval: 2s, checks: [{name: Camera, command: [test, -e, /dev/video0]}]}"))
	err := d.outvane("rollout", "status", "edgeconfig/kiosks")
	phase := d.Cluster.Kubectl(d.scope, "get", "edgeconfig/kiosks", "-o", "jsonpath={.status.rollout.phase}")
	if err == nil || phase != string(v1alpha1.RolloutHalted) {
		d.scope.Fatalf("the rollout is %q, and has not halted: %v", phase, err)
	}
	fmt.Println("\nThe exit status is 1, which stops a pipeline.")

	heading("The fixed one goes through, and does not wait for the device that is offline")
	d.apply(fmt.Sprintf(kiosks, "Only sample less often", "{interval: 2s}"))
	for _, command := range []string{"status", "history"} {
		if err := d.outvane("rollout", command, "edgeconfig/kiosks"); err != nil {
			d.scope.Fatalf("%v", err)
		}
	}
}

func (d *demo) apply(manifest string) {
	fmt.Printf("\n$ kubectl apply -f - <<EOF\n%sEOF\n", manifest)
	d.Cluster.Apply(d.scope, manifest)
}

// outvane prints a command, and its output once it has ended.
func (d *demo) outvane(args ...string) error {
	fmt.Printf("\n$ outvane %s\n", shell(args...))
	out, err := sandbox.Command{Path: d.tool, Args: args, Env: []string{"KUBECONFIG=" + d.Cluster.Kubeconfig}}.Output(d.scope)
	fmt.Print(out)
	return err
}
