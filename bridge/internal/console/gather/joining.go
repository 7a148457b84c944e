package gather

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
)

// A certificate gets a warning when it has less than this left. Cloud certificates get it earlier, since a person must renew them.
const (
	deviceCertificateWarning = 14 * 24 * time.Hour
	cloudCertificateWarning  = 90 * 24 * time.Hour
)

// Joining implements [view.Source].
func (s *Source) Joining(ctx context.Context, filter view.JoiningFilter) (view.Joining, error) {
	snap := s.snapshot()
	v := view.Joining{Status: s.status(ctx, snap)}
	switch {
	case !snap.brokerReachable:
		v.Missing = v.Status.Broker.Message
	case !snap.Issuer.Signs():
		v.Missing = "This bridge has no signer in its bundle, so no device can ask it to join. Give it the bundle that outvane init makes for a bridge."
	}
	v.Waiting, v.MoreWaiting = first(snap.waiting(), view.PageSize)
	v.Certificates, v.Paging = paged(snap.certificates, filter.Page)
	return v, nil
}

func (s *snapshot) waiting() (all []view.Waiting) {
	if !s.isLeader {
		return nil
	}
	requests := s.Issuer.Waiting()
	for _, denied := range []bool{false, true} {
		for _, b := range requests {
			if b.Denied == denied {
				all = append(all, view.Waiting{Name: b.Name, SerialNumber: b.SerialNumber, Board: b.Board, Addresses: b.Addresses, Labels: b.Labels, Since: b.Since, Denied: b.Denied})
			}
		}
	}
	return all
}

// listCertificates includes the certificates of offline devices, which the issuer may never have heard.
func (s *snapshot) listCertificates(now time.Time) (all []view.Certificate) {
	for _, c := range s.Issuer.Certificates() {
		if strings.Contains(c.Name, "_") { // a cloud certificate, since no device's name has an underscore
			all = append(all, view.Certificate{Name: c.Name, Expires: c.Expires, Health: certificateHealth(c.Expires.Sub(now), cloudCertificateWarning)})
		}
	}
	for _, d := range s.devices {
		if c := d.certificate(now); c != nil {
			all = append(all, *c)
		}
	}
	slices.SortStableFunc(all, func(a, b view.Certificate) int { return a.Expires.Compare(b.Expires) })
	return all
}

func (d *device) certificate(now time.Time) *view.Certificate {
	if d.certificateExpiry.IsZero() {
		return nil
	}
	return &view.Certificate{Name: d.Name, Expires: d.certificateExpiry, Health: certificateHealth(d.certificateExpiry.Sub(now), deviceCertificateWarning), Device: true}
}

func certificateHealth(left, warning time.Duration) view.Health {
	switch {
	case left <= 0:
		return view.Bad
	case left < warning:
		return view.Warning
	}
	return view.Good
}
