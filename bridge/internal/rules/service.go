package rules

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func service() Rule {
	return Rule{
		Kind:  schema.GroupVersionKind{Version: "v1", Kind: "Service"},
		Apply: applyService,
		Clear: clearLoadBalancer,
	}
}

func applyService(object *unstructured.Unstructured, in Input) (out Outcome) {
	if get[string](object, "spec", "type") != "LoadBalancer" {
		out.warn("NotLoadBalancer", "Nothing is written, because only a load balancer has addresses in its status: set spec.type: LoadBalancer")
		return out
	}
	return loadBalancer{hasIPMode: true}.apply(object, in)
}
