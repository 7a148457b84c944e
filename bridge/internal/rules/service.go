package rules

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

func init() { register("service", serviceRule) }

func serviceRule(Options) Rule { return loadBalancerRule(applyService) }

func applyService(object *unstructured.Unstructured, in Input) (out Outcome) {
	if get[string](object, "spec", "type") != "LoadBalancer" {
		out.warn("NotLoadBalancer", "Nothing is written, because only a load balancer has addresses in its status: set spec.type: LoadBalancer")
		out.OwnedEntries = []string{listedAddresses}
		return out
	}
	allowVIP := switchedOn(object, &out, v1alpha1.AllowVIPAnnotation, false)
	loadBalancer{parse: kinds.ParseService, proxy: !allowVIP}.apply(object, in, &out)
	return out
}
