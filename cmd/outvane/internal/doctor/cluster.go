package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
)

func (c *checker) crds(ctx context.Context) Finding {
	var err error
	if c.cluster, err = c.Cluster(); errors.Is(err, inspect.ErrNoCluster) {
		return newFinding(Skipped, "%v", err)
	} else if err != nil {
		return newFinding(Broken, "%v", err)
	}
	var served metav1.APIResourceList
	reply, err := c.cluster.REST.Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(reply, &served)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return newFinding(Broken, "%v: check the kubeconfig with kubectl version, or add --kubernetes=false", err)
	}
	for _, name := range []string{"edgedevices", "edgegroups", "edgeservices", "edgeconfigs", "edgereports"} {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == name }) {
			return newFinding(Broken, "the cluster has no %s: run outvane crds | kubectl apply -f -", name)
		}
	}
	return newFinding(OK, "the cluster serves %s", v1alpha1.GroupVersion)
}

// rights are the RBAC permissions that every bridge needs. Other kinds and Nodes need more, which the bridge's log names.
var rights = []struct{ group, resource, verbs string }{
	{"coordination.k8s.io", "leases", "get create update"},
	{"outvane.dev", "edgedevices", "list watch create update"},
	{"outvane.dev", "edgedevices/status", "update"},
	{"outvane.dev", "edgegroups", "list watch"},
	{"outvane.dev", "edgegroups/status", "update"},
	{"outvane.dev", "edgeservices", "get list watch"},
	{"outvane.dev", "edgeservices/status", "update"},
	{"outvane.dev", "edgeconfigs", "get list watch"},
	{"outvane.dev", "edgeconfigs/status", "update"},
	{"outvane.dev", "edgereports", "get list watch create update delete"},
	{"", "events", "create"},
	{"", "configmaps", "get create patch update"},
}

func (c *checker) rbac(ctx context.Context) Finding {
	if c.cluster == nil {
		return newFinding(Skipped, "no cluster is configured")
	}
	who, namespace, groups := cmp.Or(c.BridgeUser, "the kubeconfig's user"), c.cluster.Namespace, []string{"system:authenticated"}
	if account, ok := strings.CutPrefix(c.BridgeUser, "system:serviceaccount:"); ok {
		namespace, _, _ = strings.Cut(account, ":")
		groups = append(groups, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
	}
	for _, right := range rights {
		for verb := range strings.FieldsSeq(right.verbs) {
			action := &authorizationv1.ResourceAttributes{Group: right.group, Verb: verb}
			action.Resource, action.Subresource, _ = strings.Cut(right.resource, "/")
			if prefix, own := map[string]string{"leases": "outvane-bridge-", "configmaps": "outvane-issuer-"}[action.Resource]; own {
				if action.Namespace = namespace; verb != "create" || action.Resource == "configmaps" {
					action.Name = prefix + c.Fleet
				}
			}
			if allowed, err := c.isAllowed(ctx, action, groups); err != nil {
				return newFinding(Broken, "cannot ask for the rights of %s: %v: use an administrator's kubeconfig", who, err)
			} else if !allowed {
				return newFinding(Broken, "%s may not %s %s: grant the rules of the Helm chart or configs/rbac.yaml, or name the bridge's user with --as", who, verb, right.resource)
			}
		}
	}
	if c.BridgeUser == "" {
		return newFinding(OK, "the kubeconfig's user has the bridge's rights; --as checks another")
	}
	return newFinding(OK, "%s has the bridge's rights", who)
}

func (c *checker) isAllowed(ctx context.Context, action *authorizationv1.ResourceAttributes, groups []string) (bool, error) {
	resource, review := "selfsubjectaccessreviews", authorizationv1.SubjectAccessReview{}
	if review.Spec.ResourceAttributes = action; c.BridgeUser != "" {
		resource, review.Spec.User, review.Spec.Groups = "subjectaccessreviews", c.BridgeUser, groups
	}
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	reply, err := c.cluster.REST.Post().AbsPath("/apis/authorization.k8s.io/v1", resource).SetHeader("Content-Type", "application/json").Body(body).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(reply, &review)
	}
	return review.Status.Allowed, err
}
