package inspect

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds/placement"
)

// Devices returns a fleet's EdgeDevices.
func (c *Cluster) Devices(ctx context.Context, fleet string) ([]v1alpha1.EdgeDevice, error) {
	all, err := list[v1alpha1.EdgeDevice](ctx, c, deviceResource, "", metav1.ListOptions{})
	return slices.DeleteFunc(all, func(d v1alpha1.EdgeDevice) bool { return placement.FleetOf(&d) != fleet }), err
}
