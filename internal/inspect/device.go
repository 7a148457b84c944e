package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/placement"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// BuiltinKinds are those that every bridge assigns.
var BuiltinKinds = []string{
	"edgeservice.outvane.dev", "job.batch", "deployment.apps", "statefulset.apps", "daemonset.apps",
	"service", "ingress.networking.k8s.io", "jointinferenceservice.sedna.io", "featureextractionservice.sedna.io",
	"serviceprofiledescriptor.workload.katalyst.kubewharf.io",
}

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
	assigned := c.addAssigned(ctx, sheet, fleet, name, device)
	if device != nil {
		c.addEvents(ctx, sheet, "K8s Events", device)
	}
	return device != nil || assigned, nil
}

func (c *Cluster) device(ctx context.Context, name string) (*v1alpha1.EdgeDevice, error) {
	object, err := c.Dynamic.Resource(devices).Get(ctx, name, metav1.GetOptions{})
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
	problems := strings.FieldsFunc(status.Problems, func(r rune) bool { return r == ',' || r == ' ' })
	for _, c := range status.Conditions {
		if slices.Contains(problems, c.Type) {
			sheet.Add("Kubernetes", "%s", conditionLine(c))
		}
	}
	if status.LastSeenTime == nil {
		return
	}
	sheet.Add("Kubernetes", "the bridge last heard it %s ago, at %s", show.Age(time.Since(status.LastSeenTime.Time)), status.LastSeenTime.Local().Format(time.DateTime))
	if b := status.Buffer; b != nil {
		sheet.Add("Kubernetes", "its last recorded buffer had %d pending and %d dropped", b.Pending, b.Dropped)
	}
}

// addAssigned adds the objects that name or select the device, and reports whether there are any.
func (c *Cluster) addAssigned(ctx context.Context, sheet *show.Sheet, fleet, name string, device *v1alpha1.EdgeDevice) bool {
	served, err := c.kinds(ctx)
	if err != nil {
		sheet.Add("Assigned", "not shown: %v", err)
		return false
	}
	var assigned, unlisted []string
	for _, kindName := range c.assignableKinds(ctx) {
		i := slices.IndexFunc(served, func(k kind) bool { return k.name == kindName })
		if i < 0 {
			continue
		}
		options := metav1.ListOptions{LabelSelector: v1alpha1.FleetLabel + "=" + fleet}
		if served[i].resource.Group == v1alpha1.GroupVersion.Group {
			options.LabelSelector = "" // they have a fleet without the label too
		}
		objects, err := list[unstructured.Unstructured](ctx, c, served[i].resource, "", options)
		if err != nil {
			unlisted = append(unlisted, kindName)
		}
		for _, object := range objects {
			if optIn(&object) == fleet && object.GetDeletionTimestamp() == nil && placementOf(&object).Wants(name, device) {
				assigned = append(assigned, topics.ObjectRef{Kind: kindName, Namespace: object.GetNamespace(), Name: object.GetName()}.String())
			}
		}
	}
	for _, ref := range assigned {
		sheet.Add("Assigned", "%s", ref)
	}
	if len(unlisted) > 0 {
		sheet.Add("Assigned", "could not list, across all namespaces: %s", strings.Join(unlisted, ", "))
	} else if len(assigned) == 0 {
		sheet.Add("Assigned", "nothing")
	}
	return len(assigned) > 0
}

// assignableKinds adds to the built-in kinds those that a bridge has written to. Only its own file lists them all.
func (c *Cluster) assignableKinds(ctx context.Context) []string {
	kinds := slices.Clone(BuiltinKinds)
	records, _ := list[v1alpha1.EdgeReport](ctx, c, reports, "", metav1.ListOptions{}) // without them, the built-in kinds still show
	for _, record := range records {
		if name, _, _ := strings.Cut(record.Spec.Object, "/"); !slices.Contains(kinds, name) {
			kinds = append(kinds, name)
		}
	}
	return kinds
}
