package rules

import "k8s.io/apimachinery/pkg/runtime/schema"

func ingress() Rule {
	return Rule{
		Kind:  schema.GroupVersionKind{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"},
		Apply: loadBalancer{hasIPMode: false}.apply,
		Clear: clearLoadBalancer,
	}
}
