package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// DescribeDevice adds what the cluster knows of a device, and reports whether it knows anything.
func (c *Cluster) DescribeDevice(ctx context.Context, sheet *show.Sheet, fleet, name string) (known bool, err error) {
	device, err := c.device(ctx, name)
	switch {
	case err != nil:
		return false, err
	case device == nil:
		sheet.Add("Kubernetes", "has no EdgeDevice of this name, so no bridge has heard from it")
	case placement.FleetOf(device) != fleet:
		sheet.Add("Kubernetes", "has it in the fleet %s: add --fleet %[1]s", placement.FleetOf(device))
		return true, nil
	default:
		describeStatus(sheet, device.Status)
	}
	assigned := c.addAssigned(ctx, sheet, name)
	if device != nil {
		c.addEvents(ctx, sheet, "K8s Events", device)
	}
	return device != nil || assigned, nil
}

func (c *Cluster) device(ctx context.Context, name string) (*v1alpha1.EdgeDevice, error) {
	object, err := c.Dynamic.Resource(deviceResource).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the EdgeDevice: %w", err)
	}
	var device v1alpha1.EdgeDevice
	return &device, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &device)
}

func describeStatus(sheet *show.Sheet, status v1alpha1.EdgeDeviceStatus) {
	for _, c := range status.Conditions {
		if c.Type == topics.Ready {
			sheet.Add("Kubernetes", "%s", conditionLine(c))
		}
	}
	if verified := status.LastVerifiedTime; verified != nil {
		sheet.Add("Kubernetes", "last verified %s ago", show.Age(time.Since(verified.Time)))
	}
	problems := status.ProblemTypes()
	for _, c := range status.Conditions {
		if slices.Contains(problems, c.Type) {
			sheet.Add("Kubernetes", "%s", conditionLine(c))
		}
	}
	if faults := status.WorkloadFaults; len(faults) > 0 {
		sheet.Add("Kubernetes", "the latest of its workloads' faults: %s", workloadFault(faults[len(faults)-1]).Describe(time.Local))
	}
	if status.LastSeenTime == nil {
		return
	}
	sheet.Add("Kubernetes", "the bridge last heard it %s ago, at %s", show.Age(time.Since(status.LastSeenTime.Time)), status.LastSeenTime.Local().Format(time.DateTime))
	if b := status.Buffer; b != nil {
		sheet.Add("Kubernetes", "its last recorded buffer had %d pending and %d dropped", b.Pending, b.Dropped)
	}
}

func workloadFault(f v1alpha1.WorkloadFault) topics.WorkloadFault {
	at := func(t *metav1.Time) time.Time { return cmp.Or(t, &metav1.Time{}).Time }
	return topics.WorkloadFault{
		Kind: topics.WorkloadKind(f.Kind), Name: f.Name, State: f.State, Since: at(f.Since), Restarts: f.Restarts, LastRestart: at(f.LastRestart),
		ExitCode: f.ExitCode, Cause: f.Cause, Ended: at(f.Ended), EndState: f.EndState,
	}
}

// addAssigned adds the objects that a bridge has given to the device, and reports whether there are any.
func (c *Cluster) addAssigned(ctx context.Context, sheet *show.Sheet, name string) bool {
	all, err := c.assignments(ctx)
	objects := all.objectsOn(name)
	for _, object := range objects {
		sheet.Add("Assigned", "%s", object)
	}
	if err != nil {
		sheet.Add("Assigned", "not shown: %v", err)
	} else if len(objects) == 0 {
		sheet.Add("Assigned", "nothing")
	}
	return len(objects) > 0
}
