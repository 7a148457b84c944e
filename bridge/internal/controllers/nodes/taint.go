package nodes

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// DefaultTaint keeps pods off a registered Node, where nothing would run them.
const DefaultTaint = "outvane.dev/no-kubelet"

const noTaint = "none"

// CheckTaint says why text is neither key[=value] nor "none".
func CheckTaint(text string) error {
	taint, wanted := parseTaint(text)
	switch {
	case !wanted:
		return nil
	case strings.Contains(taint.Key+taint.Value, ":"):
		return fmt.Errorf("%.140q is not a valid taint: the effect is always NoSchedule, so leave it out", text)
	case len(content.IsLabelKey(taint.Key))+len(content.IsLabelValue(taint.Value)) > 0:
		return fmt.Errorf("%.140q is not a valid taint: use key or key=value, each as in a label, such as %s; or use %s", text, DefaultTaint, noTaint)
	case strings.HasPrefix(taint.Key, "node.kubernetes.io/"):
		return fmt.Errorf("%.140q is a taint that Kubernetes sets and removes itself: use a key of your own, such as %s", text, DefaultTaint)
	}
	return nil
}

func parseTaint(text string) (taint corev1.Taint, wanted bool) {
	// The suffix is how kubectl spells a taint.
	key, value, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(text), ":NoSchedule"), "=")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}, text != "" && strings.TrimSpace(text) != noTaint
}

// swapTaint replaces the taint that was set before with the one wanted now.
func swapTaint(node *corev1.Node, before, now string) {
	old, _ := parseTaint(before)
	taint, wanted := parseTaint(now)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t != taint && (t.MatchTaint(&old) || t.MatchTaint(&taint))
	})
	if wanted && !slices.Contains(node.Spec.Taints, taint) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}
