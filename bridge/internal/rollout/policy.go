package rollout

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/outvane/outvane/api/v1alpha1"
)

// Policy is a spec's rollout, with the defaults filled in.
type Policy struct {
	// waves end with [allDevices].
	waves         []intstr.IntOrString
	soak, timeout time.Duration
	maxFailures   intstr.IntOrString
	first         labels.Selector
	perSite       *v1alpha1.SiteLimit
}

const allDevices = "100%"

// NewPolicy takes a rollout that the CRD has admitted.
func NewPolicy(spec v1alpha1.Rollout) (p Policy, err error) {
	p = Policy{
		soak:        cmp.Or(spec.Soak, &metav1.Duration{Duration: 5 * time.Minute}).Duration,
		timeout:     cmp.Or(spec.Timeout, &metav1.Duration{Duration: 10 * time.Minute}).Duration,
		maxFailures: *cmp.Or(spec.MaxFailures, new(intstr.FromString("5%"))),
		perSite:     spec.PerSite,
	}
	if len(spec.Waves) == 0 {
		spec.Waves = []intstr.IntOrString{intstr.FromInt32(1), intstr.FromString("10%"), intstr.FromString("50%")}
	}
	for _, wave := range spec.Waves {
		if wave.String() == allDevices {
			break
		}
		p.waves = append(p.waves, wave)
	}
	p.waves = append(p.waves, intstr.FromString(allDevices))
	if p.first, err = metav1.LabelSelectorAsSelector(spec.First); err != nil {
		return p, fmt.Errorf("first: %w", err)
	}
	return p, nil
}

// wave returns how many devices are to have the change by the end of a wave, whose index counts from 0.
// An index past the end gives the last wave, since an edit may have left fewer waves than have begun.
func (p Policy) wave(index int) intstr.IntOrString { return p.waves[min(index, len(p.waves)-1)] }

func waveTotal(wave intstr.IntOrString, online int) int {
	total, _ := intstr.GetScaledValueFromIntOrPercent(&wave, online, true) // the CRD has checked it
	return min(max(total, 1), online)
}

func (p Policy) allowedFailures(devices int) int {
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(&p.maxFailures, devices, false) // the CRD has checked it
	return allowed
}

// offlineLimit is how long a device may be offline before it fails, so that a restart is no failure. Its soak begins again all the same.
func (p Policy) offlineLimit() time.Duration { return min(p.soak, time.Minute) }
