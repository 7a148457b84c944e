package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

func TestAFloodOfReportsCostsFewWritesAndRepeatsCostNone(t *testing.T) {
	s := newStack(t)
	began, bridge := time.Now(), s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	o, fence := assignObject(t, s, "flooded", edgeServiceYAML, agent), assignObject(t, s, "fence", managedJobYAML, agent)
	o.reaches(`{}`, agent)
	fence.reaches(`{}`, agent)
	writes := func(resource string) int {
		n, err := bridge.Metric("outvane_bridge_writes_total", `resource="`+resource+`"`)
		if err != nil {
			t.Fatal(err)
		}
		return int(n)
	}
	const reports, senders = 3000, 16 // several, because each waits for the disk
	const body = `{"status": {"phase": "Ready"}, "metrics": {"fps": %d}, "counters": {"frames": %d}}`
	flood := func(value func(i int) int) time.Duration {
		start := time.Now()
		var sending sync.WaitGroup
		for first := range senders {
			sending.Go(func() {
				for i := first; i < reports; i += senders {
					time.Sleep(time.Until(start.Add(time.Duration(i) * time.Millisecond))) // a pace, not a wait
					// One sender counts, since values that overtook each other would be resets.
					text := fmt.Sprintf(`{"status": {"phase": "Ready"}, "metrics": {"fps": %d}}`, value(i))
					if first == 0 {
						text = fmt.Sprintf(body, value(i), value(i))
					}
					if code, reply, err := agent.Try("PUT", "/v1/reports/"+o.path(), text); code != http.StatusOK {
						t.Errorf("report %d: %d %s %v", i, code, reply, err)
						return
					}
				}
			})
		}
		sending.Wait()
		o.report(agent, body, reports, reports)
		return time.Since(start)
	}

	before, start := writes("edgeservices")+writes("edgereports"), time.Now()
	took := flood(func(i int) int { return i })
	last := fmt.Sprintf(`status: {ready: 1, metrics: [{name: fps, sum: %[1]d}, {name: frames, sum: %[1]d}]}`, reports)
	o.shows(t, last)
	// Four status writes and one checkpoint a second, and the first of each kind.
	got, most := writes("edgeservices")+writes("edgereports")-before, int(5*time.Since(start).Seconds())+4
	t.Logf("%d reports in %v caused %d writes", reports, took.Round(time.Millisecond), got)
	if got > most {
		t.Errorf("want at most %d writes", most)
	}

	// A later report on another object shows that the earlier ones have been dealt with.
	passFence := func(n int) {
		fence.report(agent, `{"status": {"succeeded": %d}}`, n)
		fence.shows(t, fmt.Sprintf(`status: {succeeded: %d}`, n))
	}
	passFence(1)
	// The fence has EdgeReports of its own, so only the flooded object's checkpoint is watched.
	checkpoint := func() string {
		versions := `jsonpath={range .items[?(@.spec.device)]}{.spec.object} {.metadata.resourceVersion}{"\n"}{end}`
		for line := range strings.Lines(s.Cluster.Kubectl(t, "get", "edgereports", "-l", v1alpha1.FleetLabel+"="+s.Fleet, "-o", versions)) {
			if strings.HasPrefix(line, o.path()+" ") {
				return strings.TrimSpace(line)
			}
		}
		t.Fatal("there is no checkpoint")
		return ""
	}
	before, saved := writes("edgeservices"), checkpoint()
	flood(func(int) int { return reports })
	passFence(2)
	more := writes("edgeservices") - before
	if verifications := int(time.Since(began) / v1alpha1.VerifyPeriod); more > verifications || checkpoint() != saved {
		t.Errorf("identical reports caused %d status writes, and the checkpoint went from %s to %s", more, saved, checkpoint())
	}
}

func TestKubectlWaitsForTheCurrentGenerationAndForJobs(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agents := startThreeAgents(s)
	a, b, stranger := agents[0], agents[1], agents[2]
	service := assignObject(t, s, "service", edgeServiceYAML, a, b)
	good, bad := assignObject(t, s, "good", managedJobYAML, a, b), assignObject(t, s, "bad", managedJobYAML, a, b)
	wait := func(o assignedObject, condition string, timeout time.Duration) error {
		_, err := s.Cluster.TryKubectl(t, "wait", "--for=condition="+condition, "--timeout="+timeout.String(), o.arg())
		return err
	}
	mustWait := func(o assignedObject, condition string) {
		t.Helper()
		if err := wait(o, condition, sandbox.Timeout); err != nil {
			t.Fatal(err)
		}
	}

	service.report(stranger, `{"status": {"phase": "Failed"}}`)
	good.reaches(`{}`, a, b)
	bad.reaches(`{}`, b)
	for _, agent := range agents[:2] {
		service.report(agent, `{"status": {"phase": "Ready"}}`) // perhaps before the assignment has come
		good.report(agent, jobCompleteReport, 1)
	}
	bad.report(b, `{"status": {"failed": 1, "conditions": [{"type": "Failed", "status": "True", "message": "disk full"}]}}`)
	mustWait(service, "Ready")
	mustWait(good, "complete")
	mustWait(bad, "failed")
	bad.shows(t, fmt.Sprintf(`status: {conditions: [{}, {reason: JobFailed, message: "Failed on 1 of the devices: %[1]s; %[1]s says: disk full"}]}`, b.Name))
	stranger.Await("says that its report is not assigned", func(s uplink.Status) bool { return len(s.Reports) == 1 && !s.Reports[0].Assigned })

	s.Cluster.Kubectl(t, "patch", service.arg(), "--type=merge", "-p", `{"spec": {"config": {"fps": 60}}}`)
	if wait(service, "Ready", 0) == nil {
		t.Error("the service is Ready on a spec that no device has reported on")
	}
	service.reaches(`{spec: {config: {fps: 60}}}`, a, b)
	service.report(a, `{"status": {"phase": "Ready"}}`)
	service.shows(t, `status: {observedGeneration: 2, ready: 2, upToDate: 1, failed: 0}`)
	service.report(b, `{"status": {"phase": "Ready"}, "ttlSeconds": 3600}`)
	mustWait(service, "Ready")

	service.report(b, `{"status": {"phase": "Ready"}, "ttlSeconds": 0.5}`)
	service.shows(t, `status: {reporting: 1, conditions: [{status: "False"}]}`)
	a.Do("DELETE", "/v1/reports/"+service.path(), "")
	service.shows(t, `status: {assigned: 2, reporting: 0}`)
}

func TestAStockSednaWorkerReportsOverTCP(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	addr := sandbox.FreeAddr(t)
	agent := s.StartAgent(named(s, "a"), "--api-listen", addr)
	installCRDFolder(t, s.Cluster, "../testdata/crds")
	o := assignObject(t, s, "joint", `{apiVersion: sedna.io/v1alpha1, kind: JointInferenceService, spec: `+strings.ReplaceAll(jointInferenceSpec, "$NODE", agent.Name)+`}`)
	o.reaches(`{}`, agent)
	post := func(message string) {
		t.Helper()
		response, err := http.Post("http://"+addr+"/sedna/workers/worker/info", "application/json", strings.NewReader(message))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != "application/json" {
			t.Fatalf("the worker got %s, %v", response.Status, response.Header)
		}
	}

	const metrics = `metrics: [{key: hardExampleNumber, value: "50"}, {key: inferenceNumber, value: "200"}, {key: uploadCloudRatio, value: "0.25"}]`
	post(stockWorkerMessage("jointinferenceservice", 200, 50))
	o.shows(t, `status: {`+metrics+`}`)
	post(`{"name": "worker", "namespace": "default", "ownerName": "sedna", "ownerKind": "jointinferenceservice", "kind": "inference", "status": "failed"}`)
	o.shows(t, `status: {`+metrics+`, conditions: [{type: WorkerFailed, status: "True"}]}`)
}

func TestWorkloadsBesideTheControllerManager(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	joinCluster(s, cluster.Start(t, cluster.Options{ControllerManager: true}))
	began, bridge := time.Now(), s.StartBridge()
	agents := startThreeAgents(s)
	// With no kubelet, the controllers' own counters show nothing ready.
	want := map[string]string{
		"Deployment":  `{replicas: 1, readyReplicas: null}`,
		"StatefulSet": `{replicas: 1, readyReplicas: null}`,
		"DaemonSet":   `{desiredNumberScheduled: 0, numberReady: 0}`,
	}
	objects := map[string]assignedObject{}
	for kind := range want {
		objects[kind] = assignObject(t, s, strings.ToLower(kind), workloadYAML(kind), agents...)
	}
	job := assignObject(t, s, "job", managedJobYAML, agents...)
	for kind, o := range objects {
		// The Deployment controller's own annotation makes a new generation.
		if kind == "Deployment" {
			o.reaches(`{metadata: {annotations: {deployment.kubernetes.io/revision: "1"}}}`, agents...)
		}
		for _, agent := range agents {
			o.report(agent, `{"status": {"replicas": 2, "readyReplicas": 2, "updatedReplicas": 2, "availableReplicas": 2,
				"desiredNumberScheduled": 2, "numberReady": 2, "updatedNumberScheduled": 2, "numberAvailable": 2}}`)
		}
	}
	for kind, o := range objects {
		s.Cluster.Kubectl(t, "wait", "--for=condition=EdgeReady", "--timeout="+sandbox.Timeout.String(), o.arg())
		if status := fmt.Sprint(o.shows(t, `status: `+want[kind]).Object["status"]); !strings.Contains(status, "3 of 3 devices report") || !strings.Contains(status, "=6") {
			t.Errorf("the %s lacks the totals: %s", kind, status)
		}
	}

	writes := func() (n float64) {
		for _, resource := range []string{"deployments", "statefulsets", "daemonsets"} {
			more, err := bridge.Metric("outvane_bridge_writes_total", `resource="`+resource+`"`, `result="ok"`)
			if n += more; err != nil {
				t.Fatal(err)
			}
		}
		return n
	}
	job.reaches(`{}`, agents...)
	before := writes()
	for i, agent := range agents {
		job.report(agent, jobCompleteReport, 1)
		job.shows(t, fmt.Sprintf(`status: {succeeded: %d}`, i+1))
	}
	job.shows(t, `status: {conditions: [{type: SuccessCriteriaMet}, {type: Complete}]}`)
	if more, verifications := writes()-before, len(objects)*int(time.Since(began)/v1alpha1.VerifyPeriod); int(more) > verifications {
		t.Errorf("the bridge fights the controllers: %v more writes", more)
	}

	// The garbage collector knows the owner of the checkpoints.
	bridge.Kill()
	s.Cluster.Kubectl(t, "delete", job.arg())
	sandbox.Eventually(t, "the Job's checkpoints go", func() error {
		if left := s.Cluster.Kubectl(t, "get", "edgereports", "-o", "name"); strings.Contains(left, job.name+"."+s.Fleet) {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}

func TestLeaderFailoverForgetsNoResultAndLowersNoTotal(t *testing.T) {
	s := newStack(t)
	leader := s.StartBridge()
	agents := startThreeAgents(s)
	service, job := assignObject(t, s, "service", edgeServiceYAML, agents...), assignObject(t, s, "job", managedJobYAML, agents...)
	job.reaches(`{}`, agents...)
	s.StartBridge()
	count := func(agent *stack.Agent, n int) { service.report(agent, `{"counters": {"frames": %d}}`, n) }
	for _, agent := range agents {
		count(agent, 100)
	}
	job.report(agents[0], jobCompleteReport, 1)
	job.report(agents[1], jobCompleteReport, 1)
	job.shows(t, `status: {succeeded: 2, completionTime: null}`)
	from := service.shows(t, `status: {metrics: [{sum: 300}]}`).GetResourceVersion()
	versions, err := service.client.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + service.name, ResourceVersion: from})
	if err != nil {
		t.Fatal(err)
	}
	defer versions.Stop()

	// Two of the devices go with the leader, and its successor never hears them.
	leader.Kill()
	agents[0].Kill()
	agents[1].Link.Cut()
	count(agents[2], 150)
	job.report(agents[2], jobCompleteReport, 1)
	job.shows(t, `status: {succeeded: 3, conditions: [{type: SuccessCriteriaMet}, {type: Complete}]}`)
	last := service.shows(t, `status: {reporting: 1, metrics: [{sum: 350}]}`).GetResourceVersion()

	for event := range versions.ResultChan() {
		object, _ := event.Object.(*unstructured.Unstructured)
		if event.Type != watch.Modified {
			t.Fatalf("the watch brought %+v", event)
		}
		text, _ := object.MarshalJSON()
		if jsonHas(text, `status: {metrics: [{sum: 300}]}`) != nil && jsonHas(text, `status: {metrics: [{sum: 350}]}`) != nil {
			t.Errorf("the total dipped: %v", object.Object["status"])
		}
		if object.GetResourceVersion() == last {
			return
		}
	}
	t.Fatal("the watch ended early")
}
