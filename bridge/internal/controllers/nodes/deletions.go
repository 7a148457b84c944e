package nodes

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/api/v1alpha1"
)

// maxDoublings bounds the wait for a Node that keeps being deleted: 85 minutes at the default period.
const maxDoublings = 9

// deletions remembers which registered Nodes others have deleted, so that the bridge does not
// fight them. A cloud controller deletes each Node that is not Ready and not one of its machines.
type deletions struct {
	period time.Duration

	mu     sync.Mutex
	byName map[string]deletion
	// own holds the Nodes that the bridge is deleting itself.
	own map[types.UID]bool
}

type deletion struct {
	at time.Time
	// whileReady counts the recent deletions of the Node while it was Ready. They set the backoff.
	whileReady int
}

func newDeletions(period time.Duration) *deletions {
	return &deletions{period: period, byName: map[string]deletion{}, own: map[types.UID]bool{}}
}

// expect records whether the bridge itself is deleting a Node, so that note ignores that deletion.
func (d *deletions) expect(node *corev1.Node, own bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if own {
		d.own[node.UID] = true
	} else {
		delete(d.own, node.UID)
	}
}

// note records the deletion of a registered Node, given its last state.
func (d *deletions) note(node *corev1.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.own[node.UID] {
		delete(d.own, node.UID)
		return
	}
	last := d.byName[node.Name]
	if time.Since(last.at) > 2*d.period<<maxDoublings {
		last.whileReady = 0
	}
	if ready := findCondition(node, corev1.NodeReady); ready != nil && ready.Status == corev1.ConditionTrue {
		last.whileReady++
	}
	last.at = time.Now()
	d.byName[node.Name] = last
}

func (d *deletions) forget(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byName, name)
}

// refusal says why a device's Node should not be made again yet, or is empty.
func (d *deletions) refusal(device *v1alpha1.EdgeDevice) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch last, deleted := d.byName[device.Name]; {
	case deleted && readiness(device).Status != metav1.ConditionTrue:
		return "its Node was deleted, as a cloud controller does to one that is not Ready: it is made again when the device is Ready"
	case last.whileReady > 1 && time.Since(last.at) < d.period<<min(last.whileReady-1, maxDoublings):
		return "something keeps deleting its Node, so the bridge waits longer each time before it makes it again"
	}
	return ""
}
