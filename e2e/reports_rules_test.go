package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// ruleStory is how one rule's object follows its devices, each of which reports some number n.
type ruleStory struct {
	name, manifest string
	report         func(o assignedObject, agent *stack.Agent, n int)
	// want is given the numbers of the fresh devices, their sum, and the sum with those of stale devices.
	want    func(fresh []int, now, total int) string
	cleared string
}

func reportsAs(format string) func(assignedObject, *stack.Agent, int) {
	return func(o assignedObject, agent *stack.Agent, n int) { o.report(agent, format, n) }
}

func workloadYAML(kind string) string {
	return `{apiVersion: apps/v1, kind: ` + kind + `, spec: {selector: {matchLabels: {app: x}},
		template: {metadata: {labels: {app: x}}, spec: {containers: [{name: c, image: c}]}}}}`
}

const loadBalancerYAML = `{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]}}`

func workloadStory(kind, all, ready, updated, available string) ruleStory {
	return ruleStory{
		name: strings.ToLower(kind), manifest: workloadYAML(kind),
		report: reportsAs(`{"status": {"` + all + `": %[1]d, "` + ready + `": %[1]d, "` + updated + `": %[1]d, "` + available + `": %[1]d}}`),
		want: func(fresh []int, now, _ int) string {
			verdict := `observedGeneration: 1, conditions: [{type: EdgeReady, status: "True"}]`
			if len(fresh) < 3 {
				verdict = `observedGeneration: null, conditions: [{type: EdgeReady, status: "False"}]`
			}
			return fmt.Sprintf(`status: {%s: %d, %s: %[2]d, %[4]s}`, all, now, ready, verdict)
		},
		cleared: `status: {` + all + `: 0, conditions: null}`,
	}
}

func addressStory(name, manifest string) ruleStory {
	return ruleStory{
		name: name, manifest: manifest,
		report: reportsAs(`{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.%d"}]}}}`),
		want: func(fresh []int, _, _ int) string {
			var entries string
			for i, n := range fresh {
				entries += fmt.Sprintf("{ip: 192.0.2.%d, hostname: $FLEET-%c},", n, 'a'+i)
			}
			return `status: {loadBalancer: {ingress: [` + entries + `]}}`
		},
		cleared: `status: {loadBalancer: {ingress: null}}`,
	}
}

// stockWorkerMessage is what Sedna's joint inference worker posts when nothing sets its JOB_NAME.
func stockWorkerMessage(kind string, all, hard int) string {
	return fmt.Sprintf(`{"name": "worker", "namespace": "default", "ownerName": "sedna", "ownerKind": %q, "kind": "inference", "results": [],
		"ownerInfo": {"startTime": "2026-03-01 11:00:00", "updateTime": "2026-03-01 11:00:30",
		"inferenceNumber": %d, "hardExampleNumber": %d, "uploadCloudRatio": %g}}`, kind, all, hard, float64(hard)/float64(all))
}

func sednaStory(kind, spec string) ruleStory {
	lower := strings.ToLower(kind)
	return ruleStory{
		name: lower, manifest: `{apiVersion: sedna.io/v1alpha1, kind: ` + kind + `, spec: ` + spec + `}`,
		report: func(_ assignedObject, agent *stack.Agent, n int) {
			agent.Do("POST", "/sedna/workers/worker/info", stockWorkerMessage(lower, 100*n, 10))
		},
		want: func(_ []int, _, total int) string {
			return fmt.Sprintf(`status: {metrics: [{key: hardExampleNumber, value: "30"}, {key: inferenceNumber, value: "%d"}, {key: uploadCloudRatio, value: "%v"}]}`,
				100*total, 30/float64(100*total))
		},
		cleared: `status: {metrics: null}`,
	}
}

const jointInferenceSpec = `{cloudWorker: {model: {name: x}, template: {}},
	edgeWorker: {model: {name: x}, hardExampleMining: {name: x}, template: {spec: {nodeName: $NODE, containers: [{name: c}]}}}}`

func neighbourStories() []ruleStory {
	return []ruleStory{
		sednaStory("JointInferenceService", jointInferenceSpec),
		sednaStory("FeatureExtractionService", `{model: {name: x}, selector: {}, template: {}}`),
		{
			name: "profile",
			manifest: `{apiVersion: workload.katalyst.kubewharf.io/v1alpha1, kind: ServiceProfileDescriptor,
				metadata: {annotations: {outvane.dev/write-indicators: "true"}},
				spec: {targetRef: {kind: Deployment, name: x}, businessIndicator: [{name: theirs}]}}`,
			report: func(o assignedObject, agent *stack.Agent, n int) {
				o.report(agent, `{"status": {"businessStatus": [{"name": "RPCLatency", "current": %d}]},
					"indicators": {"businessIndicator": [{"name": "RPCLatency", "indicators": [{"indicatorLevel": "UpperBound", "value": %d}]}]}}`, 6*n, n)
			},
			want: func(fresh []int, now, _ int) string {
				return fmt.Sprintf(`{status: {businessStatus: [{name: RPCLatency, current: %d}]},
					spec: {businessIndicator: [{name: theirs}, {name: RPCLatency, indicators: [{value: %d}]}]}}`, 6*now/len(fresh), fresh[0])
			},
			cleared: `{status: {businessStatus: null}, spec: {businessIndicator: [{name: theirs}]}}`,
		},
	}
}

const cameraRule = `
rules:
  - apiVersion: example.com/v1
    kind: Camera
    fields:
      - {from: counters.frames, to: status.frames, combine: sum, type: integer}
      - {from: metrics.fps, to: status.fps.min, combine: min, type: int32}
      - {from: status.recording, to: status.recording, combine: all}
`

func everyStory() []ruleStory {
	return append(neighbourStories(),
		ruleStory{
			name: "edgeservice", manifest: edgeServiceYAML,
			report: reportsAs(`{"status": {"phase": "Ready"}, "metrics": {"fps": %[1]d}, "counters": {"frames": %[1]d}}`),
			want: func(fresh []int, now, total int) string {
				return fmt.Sprintf(`status: {assigned: 3, reporting: %[1]d, ready: %[1]d, upToDate: %[1]d,
					metrics: [{name: fps, sum: %d, max: %d}, {name: frames, sum: %d}], conditions: [{type: Ready, reason: %s}]}`,
					len(fresh), now, slices.Max(fresh), total, map[bool]string{true: "DevicesReady", false: "DevicesNotReady"}[len(fresh) == 3])
			},
			cleared: `status: {observedGeneration: -1, assigned: null, metrics: null, conditions: null}`,
		},
		ruleStory{
			name: "job", manifest: managedJobYAML,
			report: func(o assignedObject, agent *stack.Agent, n int) {
				if n == 1 { // the first device ends only after the bridge's restart
					o.report(agent, `{"status": {"active": 1, "succeeded": 1}}`)
				} else {
					o.report(agent, jobCompleteReport, n)
				}
			},
			want: func(fresh []int, _, total int) string {
				if fresh[0] == 1 {
					return fmt.Sprintf(`status: {active: 1, succeeded: %d, conditions: [{type: EdgeWaiting}]}`, total)
				}
				return fmt.Sprintf(`status: {active: null, succeeded: %d, conditions: [{type: SuccessCriteriaMet}, {type: Complete, reason: Completed}]}`, total)
			},
			cleared: `status: {active: null, succeeded: 26}`,
		},
		workloadStory("Deployment", "replicas", "readyReplicas", "updatedReplicas", "availableReplicas").withCleared(`status: {replicas: null, conditions: null}`),
		workloadStory("StatefulSet", "replicas", "readyReplicas", "updatedReplicas", "availableReplicas"),
		workloadStory("DaemonSet", "desiredNumberScheduled", "numberReady", "updatedNumberScheduled", "numberAvailable"),
		addressStory("service", loadBalancerYAML),
		addressStory("ingress", `{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: x, port: {number: 80}}}}}`),
		ruleStory{
			name: "camera", manifest: `{apiVersion: example.com/v1, kind: Camera}`,
			report: reportsAs(`{"status": {"recording": true}, "metrics": {"fps": %[1]d}, "counters": {"frames": %[1]d}}`),
			want: func(fresh []int, _, total int) string {
				return fmt.Sprintf(`status: {frames: %d, fps: {min: %d}, recording: %v}`, total, slices.Min(fresh), len(fresh) == 3)
			},
			cleared: `status: {frames: null, fps: null, recording: null}`,
		},
	)
}

func (r ruleStory) withCleared(cleared string) ruleStory {
	r.cleared = cleared
	return r
}

func installCRDFolder(t *testing.T, c *cluster.Cluster, folder string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no CRDs in %s: %v", folder, err)
	}
	var manifests []string
	for _, file := range files {
		manifest, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		manifests = append(manifests, string(manifest))
	}
	c.InstallCRDs(t, manifests...)
}

func TestEveryRuleFromTheLocalAPIToKubectl(t *testing.T) {
	t.Parallel()
	t.Run("own CRDs", func(t *testing.T) { tellStories(t, newStack(t), "../testdata/crds", everyStory()) })
	// The CRDs that Sedna and Katalyst publish are too large to keep here.
	if folder := os.Getenv("OUTVANE_TEST_CRDS"); folder != "" {
		t.Run("published CRDs", func(t *testing.T) {
			s := newStackWith(t, nil, sandbox.BrokerOptions{})
			joinCluster(s, cluster.Start(t, cluster.Options{}))
			tellStories(t, s, folder, neighbourStories())
		})
	}
}

func tellStories(t *testing.T, s *stack.Stack, crds string, stories []ruleStory) {
	bridge := s.StartBridge("--workload-counters", "--config", sandbox.WriteFile(t, "bridge.yaml", cameraRule))
	agents := startThreeAgents(s)
	a, b, c := agents[0], agents[1], agents[2]
	installCRDFolder(t, s.Cluster, crds)
	var objects []assignedObject
	var args []string
	for _, story := range stories {
		o := assignObject(t, s, story.name, strings.ReplaceAll(story.manifest, "$NODE", a.Name), agents...)
		objects, args = append(objects, o), append(args, o.arg())
	}
	for _, o := range objects {
		o.reaches(`{status: null}`, agents...)
	}
	report := func(agent *stack.Agent, n int) {
		for i, story := range stories {
			story.report(objects[i], agent, n)
		}
	}
	expectEach := func(want func(ruleStory) string) {
		t.Helper()
		var all []string
		for i, story := range stories {
			yaml := strings.ReplaceAll(want(story), "$FLEET", s.Fleet)
			objects[i].shows(t, yaml)
			all = append(all, yaml)
		}
		sandbox.Eventually(t, "kubectl agrees", func() error {
			var list struct{ Items []json.RawMessage }
			err := json.Unmarshal([]byte(s.Cluster.Kubectl(t, append([]string{"get", "-o", "json"}, args...)...)), &list)
			for i := 0; i < len(all) && err == nil; i++ {
				err = jsonHas(list.Items[i], all[i])
			}
			return err
		})
	}
	expect := func(stale int, fresh ...int) {
		t.Helper()
		now := 0
		for _, n := range fresh {
			now += n
		}
		expectEach(func(story ruleStory) string { return story.want(fresh, now, now+stale) })
	}

	report(a, 1)
	report(b, 2)
	report(c, 4)
	expect(0, 1, 2, 4)

	c.Link.Cut()
	report(c, 16)
	expect(4, 1, 2)

	bridge.Kill()
	report(a, 8)
	bridge.Restart()
	expect(4, 8, 2)

	c.Link.Restore()
	expect(0, 8, 2, 16)

	if err := bridge.Stop(); err != nil {
		t.Fatal(err)
	}
	s.Cluster.Kubectl(t, slices.Concat([]string{"label"}, args, []string{"outvane.dev/fleet-"})...)
	bridge.Restart()
	expectEach(func(story ruleStory) string { return story.cleared })
	for _, o := range objects {
		o.leaves(c)
	}
	sandbox.Eventually(t, "the EdgeReports go", func() error {
		if left := s.Cluster.Kubectl(t, "get", "edgereports", "-o", "name", "-l", "outvane.dev/fleet="+s.Fleet); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}

func TestAddressesOfTheFirstReleaseBecomeProxyAndOthersStay(t *testing.T) {
	s := newStack(t)
	bridge, agent := s.StartBridge(), s.StartAgent(named(s, "a"))
	o := assignObject(t, s, "lb", loadBalancerYAML, agent)
	setAddresses := func(list string) {
		s.Cluster.Kubectl(t, "patch", o.arg(), "--subresource=status", "--type=merge", "-p", "status: {loadBalancer: {ingress: "+list+"}}")
	}
	o.reaches(`{}`, agent)
	o.report(agent, `{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1", "ipMode": "VIP"}]}}}`)
	ours := `{hostname: ` + agent.Name + `, ip: 192.0.2.1, ipMode: Proxy}`
	o.shows(t, `status: {loadBalancer: {ingress: [`+ours+`]}}`)

	// The first release wrote VIP, and a record that says no more than whose it is.
	if err := bridge.Stop(); err != nil {
		t.Fatal(err)
	}
	record := s.Cluster.Kubectl(t, "get", "edgereports", "-o", "name", "-l", "!outvane.dev/assignment,outvane.dev/fleet="+s.Fleet)
	s.Cluster.Kubectl(t, "patch", strings.TrimSpace(record), "--type=merge", "-p", `spec: {written: null, lastVerifiedTime: null, observedGeneration: null}`)
	setAddresses(`[{hostname: ` + agent.Name + `, ip: 192.0.2.1, ipMode: VIP}, {hostname: withdrawn.example.com, ip: 192.0.2.2, ipMode: VIP}]`)
	bridge.Restart()
	o.shows(t, `status: {loadBalancer: {ingress: [`+ours+`]}}`)
	sandbox.Eventually(t, "the record to list our addresses", func() error {
		return showsAll(s.Cluster.Kubectl(t, "get", strings.TrimSpace(record), "-o", "jsonpath={.spec.written}"), `^\["ingress","ingress/[^*"]+"\]$`)
	})

	const theirs = `{ip: 192.0.2.9, ipMode: VIP}`
	setAddresses(`[` + theirs + `]`)
	o.shows(t, `status: {loadBalancer: {ingress: [`+theirs+`, `+ours+`]}}`)
	s.Cluster.Kubectl(t, "label", o.arg(), "outvane.dev/fleet-")
	o.shows(t, `status: {loadBalancer: {ingress: [`+theirs+`]}}`)
}
