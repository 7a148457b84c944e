package inspect

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/topics"
)

// Find resolves a reference as [Cluster.Explain] does, and returns the full reference and a client for its kind and namespace.
func (c *Cluster) Find(ctx context.Context, typed topics.ObjectRef) (topics.ObjectRef, dynamic.ResourceInterface, error) {
	ref, k, err := c.resolve(ctx, typed)
	if err != nil {
		return ref, nil, err
	}
	return ref, c.Dynamic.Resource(k.resource).Namespace(ref.Namespace), nil
}

// RolloutReports returns the EdgeReports that hold an object's revisions and its rollout.
func (c *Cluster) RolloutReports(ctx context.Context, object metav1.Object) ([]v1alpha1.EdgeReport, error) {
	options := metav1.ListOptions{LabelSelector: v1alpha1.RolloutLabel + "=" + string(object.GetUID())}
	return list[v1alpha1.EdgeReport](ctx, c, reportResource, cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), options)
}

// MaxAge is the age of lastVerifiedTime beyond which no bridge can be checking the object's status.
func MaxAge(ref topics.ObjectRef) time.Duration { return maxEvidenceAge(ref.Kind) }
