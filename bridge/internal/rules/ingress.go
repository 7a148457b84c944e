package rules

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
)

func init() { register("ingress.networking.k8s.io", ingressRule) }

func ingressRule(Options) Rule { return loadBalancerRule(applyIngress) }

func applyIngress(object *unstructured.Unstructured, in Input) (out Outcome) {
	loadBalancer{parse: kinds.ParseIngress}.apply(object, in, &out)
	return out
}
