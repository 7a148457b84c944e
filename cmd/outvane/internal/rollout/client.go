package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

const (
	edgeService  = "edgeservice.outvane.dev"
	fieldManager = "outvane-rollout"
	// bridgeTimeout is how long Steer waits for a bridge to bring the status up to date. It covers a change of leader.
	bridgeTimeout = 30 * time.Second
)

// Client reads and patches one object.
type Client struct {
	Ref      topics.ObjectRef
	cluster  *inspect.Cluster
	resource dynamic.ResourceInterface
}

// Open returns the client for an object. The kind is as kubectl takes it, and no namespace means the kubeconfig's.
func Open(ctx context.Context, cluster *inspect.Cluster, typed topics.ObjectRef) (*Client, error) {
	ref, resource, err := cluster.Find(ctx, typed)
	if err != nil {
		return nil, err
	}
	if ref.Kind != kinds.EdgeConfigName && ref.Kind != edgeService {
		return nil, fmt.Errorf("only an EdgeConfig or an EdgeService has a rollout: follow a %s with outvane wait", ref.Kind)
	}
	return &Client{Ref: ref, cluster: cluster, resource: resource}, nil
}

// Get reads the object.
func (c *Client) Get(ctx context.Context) (*Object, error) {
	stored, err := c.resource.Get(ctx, c.Ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	o := new(Object)
	return o, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, o)
}

// Revision reads the content of one of the object's revisions.
func (c *Client) Revision(ctx context.Context, o *Object, n int64) (*v1alpha1.RevisionRecord, error) {
	summary, err := o.revision(n)
	if err != nil {
		return nil, err
	}
	reports, err := c.cluster.RolloutReports(ctx, o)
	if err != nil {
		return nil, err
	}
	for _, report := range reports {
		if r := report.Spec.Revision; r != nil && r.Revision == n && r.Digest == summary.Digest {
			return r, nil
		}
	}
	return nil, fmt.Errorf("the EdgeReport that held revision %d of %s has been deleted", n, o)
}

// The values of kubectl's --dry-run.
const (
	DryRunNone   = "none"
	DryRunClient = "client"
	DryRunServer = "server"
)

// Steer reads the object, applies the change that plan returns for it, and returns both.
// It retries after a conflict, and while the status is out of date.
func (c *Client) Steer(ctx context.Context, plan func(*Object) (Change, error), dryRun string) (*Object, Change, error) {
	for deadline := time.Now().Add(bridgeTimeout); ; {
		o, err := c.Get(ctx)
		if err != nil {
			return nil, Change{}, err
		}
		change, err := plan(o)
		if err == nil && len(change.annotations) > 0 && dryRun != DryRunClient {
			err = c.patch(ctx, o, change, dryRun == DryRunServer)
		}
		if retry := apierrors.IsConflict(err) || errors.Is(err, errUnobserved); !retry || time.Now().After(deadline) {
			return o, change, err
		}
		select {
		case <-ctx.Done():
			return nil, Change{}, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// patch fails if the object is no longer the one that the change was chosen for.
func (c *Client) patch(ctx context.Context, o *Object, change Change, dryRun bool) error {
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {o.ResourceVersion, change.annotations}})
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	_, err = c.resource.Patch(ctx, o.Name, types.MergePatchType, patch, options)
	return err
}
