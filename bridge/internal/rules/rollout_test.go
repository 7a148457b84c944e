package rules

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each status is stored on a real object too, for the real kubectl to judge.
func TestEdgeReadyAgreesWithKubectlRolloutStatus(t *testing.T) {
	const (
		two       = "replicas: 2, "
		partition = two + "updateStrategy: {rollingUpdate: {partition: 1}}, "
		rolling   = two + "updateStrategy: {type: RollingUpdate}, " // the API server then adds no partition
		done      = `replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2`
		daemons   = `desiredNumberScheduled: 2, currentNumberScheduled: 2, numberReady: 2, `
	)
	for _, c := range []struct {
		kind, spec, status string
		ready              bool
	}{
		{"deployment", two, done, true},
		{"deployment", two, ``, false},
		{"deployment", two, `unavailableReplicas: 3`, false},
		{"deployment", two, `replicas: 2, updatedReplicas: 0, readyReplicas: 2, availableReplicas: 2`, false},
		{"deployment", two, `replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1`, false},
		{"deployment", two, `replicas: 3, updatedReplicas: 2, readyReplicas: 3, availableReplicas: 3`, false},
		{"deployment", two, `replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 1`, false},
		{"deployment", two, done + `, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`, false},
		{"deployment", "replicas: 0, ", `conditions: [{type: Progressing, status: "True", reason: NewReplicaSetAvailable}]`, true},
		{"statefulset", two, done, true},
		{"statefulset", two, `replicas: 1, updatedReplicas: 1, readyReplicas: 1`, false},
		{"statefulset", two, `replicas: 2, updatedReplicas: 1, readyReplicas: 2`, false},
		{"statefulset", partition, `replicas: 2, updatedReplicas: 1, readyReplicas: 2, currentRevision: a, updateRevision: b`, true},
		{"statefulset", rolling, done + `, currentRevision: a, updateRevision: b`, false},
		{"statefulset", rolling, done + `, currentRevision: b, updateRevision: b`, true},
		{"daemonset", "", daemons + `updatedNumberScheduled: 2, numberAvailable: 2`, true},
		{"daemonset", "", daemons + `updatedNumberScheduled: 1, numberAvailable: 2`, false},
		{"daemonset", "", daemons + `updatedNumberScheduled: 2, numberAvailable: 1`, false},
		{"daemonset", "", `desiredNumberScheduled: 0`, true},
	} {
		t.Run(c.kind+" "+c.spec+c.status, func(t *testing.T) {
			t.Parallel()
			s := subjectNamed(c.kind)
			s.manifest = "spec: {" + c.spec + podTemplate + "}"
			cloud, local := create(t, s), create(t, s)
			status := fields("{" + c.status + "}")
			status["observedGeneration"] = int64(1)
			local.stored.Object["status"] = status
			local.store(local.client.UpdateStatus(t.Context(), local.stored, metav1.UpdateOptions{}))
			out, err := sharedCluster().TryKubectl(t, "rollout", "status", "--watch=false", c.kind+"/"+local.stored.GetName())
			if rolledOut := err == nil && out[0] != 'W' && out[0] != 'w'; rolledOut != c.ready { // it exits with 0 after "Waiting"
				t.Fatalf("kubectl says %q, %v", out, err)
			}
			cloud.apply(input("a " + string(encode(record{"status": local.stored.Object["status"]}))))
			if _, ready := trueCondition(cloud.stored, workloadCondition); ready != c.ready {
				t.Error(conditionOf(cloud.stored, workloadCondition))
			}
		})
	}
}

// kubectl would call some of these rolled out, but no controller writes them.
func TestEdgeReadyNeedsAStatus(t *testing.T) {
	for _, c := range []struct{ kind, spec, report string }{
		{"deployment", "replicas: 0", `{"status":{}}`},
		{"deployment", "replicas: 0", `{"metrics":{"fps":1}}`},
		{"deployment", "replicas: 1", `{"status":{"replicas":1,"updatedReplicas":1,"availableReplicas":1,"unavailableReplicas":3}}`},
		{"statefulset", "replicas: 0", `{"status":{"replicas":null}}`},
		{"statefulset", "replicas: 1, updateStrategy: {type: RollingUpdate}", `{"status":{"readyReplicas":1}}`},
		{"statefulset", "replicas: 1, updateStrategy: {type: OnDelete}", `{"status":{"readyReplicas":1,"updatedReplicas":0}}`},
		{"daemonset", "", `{"status":{}}`},
		{"daemonset", "", `{"status":{"numberMisscheduled":1}}`},
	} {
		object := newObject("spec: {" + c.spec + "}")
		subjectNamed(c.kind).rule.Apply(object, input("a "+c.report))
		if message, ready := trueCondition(object, workloadCondition); ready {
			t.Errorf("%+v is ready: %s", c, message)
		}
	}
}
