package nodes

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyARepeatedZeroIsADevicePlugins(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	var owned ownedFields
	node, wanted, now := &corev1.Node{}, resourceSet{gpu: {Capacity: 1, Allocatable: 1}}, time.Now()
	owned.mergeResources(node, wanted, now)
	for _, step := range []struct {
		after time.Duration
		want  string
	}{{time.Second, "1/1"}, {time.Hour, "1/1"}, {10 * time.Second, "0/0"}, {time.Hour, "0/0"}} {
		now = now.Add(step.after)
		node.Status.Capacity, node.Status.Allocatable = resources(gpu, "0"), resources(gpu, "0")
		owned.mergeResources(node, wanted, now)
		equal(t, "zeroed after "+step.after.String(), resourceWords(node), []string{gpu + "=" + step.want})
	}
}

func TestAConditionsTransitionTimeMovesOnlyWithItsStatus(t *testing.T) {
	node := &corev1.Node{}
	for i, step := range []struct {
		status                corev1.ConditionStatus
		reason                string
		heartbeat, transition int64
	}{{"True", "A", 0, 0}, {"True", "A", 0, 0}, {"True", "B", 2, 0}, {"False", "B", 3, 3}} {
		c := setCondition(node, corev1.NodeCondition{Type: "Hot", Status: step.status, Reason: step.reason}, time.Unix(int64(i), 0))
		equal(t, "times", [2]int64{c.LastHeartbeatTime.Unix(), c.LastTransitionTime.Unix()}, [2]int64{step.heartbeat, step.transition})
	}
}

func TestEachMarkOfAKubeletCounts(t *testing.T) {
	for _, node := range []corev1.Node{
		{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{attachAnnotation: "true"}}},
		{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "v1.32.0-kubeedge-v1.21.0"}}},
		{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{MachineID: "a"}}},
		{Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{SystemUUID: "a"}}},
	} {
		if !hasKubelet(&node) {
			t.Errorf("no kubelet is seen in %v", &node)
		}
	}
}

// No annotation, however edited, makes a withdrawal remove what only a kubelet writes.
func FuzzOwnedFields(f *testing.F) {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: "True"}
	for _, seed := range []string{"", "null", `{"fleet":3}`,
		`{"conditions":{"Ready":"` + fingerprint(ready) + `"},"resources":{"cpu":{"capacity":2,"allocatable":2}}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{ownedFieldsAnnotation: text}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}, Capacity: resources("cpu", "2"), Allocatable: resources("cpu", "2")},
		}
		want, owned := node.Status.DeepCopy(), readOwnedFields(node)
		owned.mergeConditions(node, nil, time.Now())
		owned.mergeResources(node, nil, time.Now())
		equal(t, "status", &node.Status, want)
	})
}

var taintErrors = map[string]string{
	"": "", "none": "", " none\r\n": "", DefaultTaint: "", "edge=yes ": "", "example.com/edge=yes:NoSchedule": "",
	"edge:NoExecute": "leave it out", "a b": "key=value", "=yes": "key=value", "a=b=c": "key=value", " ": "key=value",
	"node.kubernetes.io/unreachable": "a key of your own",
}

func TestCheckTaint(t *testing.T) {
	for text, want := range taintErrors {
		if err := CheckTaint(text); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("CheckTaint(%q) = %v, want %q", text, err, want)
		}
	}
}

func FuzzTaint(f *testing.F) {
	for seed := range taintErrors {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if CheckTaint(text) != nil {
			return
		}
		theirs := corev1.Taint{Key: "edge", Effect: corev1.TaintEffectNoExecute}
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{theirs}}}
		swapTaint(node, "", text)
		once := taintWords(node)
		swapTaint(node, text, text)
		equal(t, "set twice", taintWords(node), once)
		swapTaint(node, text, noTaint)
		equal(t, "removed", node.Spec.Taints, []corev1.Taint{theirs})
	})
}
