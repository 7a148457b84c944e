package issuer

import (
	"cmp"
	"context"
	"crypto/tls"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/issuerapi"
)

// Certificates returns when each certificate in use expires, the soonest first: those of the broker, the bridge,
// the signer and the authority, and those that devices have reported.
func (i *Issuer) Certificates() (all []issuerapi.Certificate) {
	for d := range i.o.Devices.Devices() {
		if d.State != nil && !d.State.CertificateExpiry.IsZero() {
			all = append(all, issuerapi.Certificate{Name: d.Name, Expires: d.State.CertificateExpiry})
		}
	}
	i.mu.Lock()
	for role, end := range i.expiry {
		all = append(all, issuerapi.Certificate{Name: role + "_" + i.o.Fleet, Expires: end})
	}
	i.mu.Unlock()
	slices.SortFunc(all, func(a, b issuerapi.Certificate) int {
		return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (i *Issuer) setExpiry(role string, end time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.expiry[role] = end
	i.o.Metrics.expiry.WithLabelValues(role).Set(float64(end.Unix()))
}

// readBundle loads the signer from the bridge's bundle. If the file is bad it keeps the last signer: the bridge logs that error when it next connects.
func (i *Issuer) readBundle() {
	login, err := i.o.Broker.Resolve()
	if err != nil {
		return
	}
	if cert := login.Certificate(); cert != nil {
		i.setExpiry("bridge", cert.NotAfter)
	}
	if login.Bundle.Signer == nil {
		return
	}
	s, err := newSigner(i.o.Fleet, login.Bundle)
	if err != nil {
		i.o.Log.Warn().Err(err).Msg("the signer in the bridge's bundle is damaged: copy the whole file again")
		return
	}
	if old := i.signer.Load(); i.o.NewSigner != nil && (old == nil || !old.cert.Equal(s.cert)) {
		i.o.NewSigner()
	}
	i.signer.Store(s)
	i.setExpiry("signer", s.cert.NotAfter)
	i.setExpiry("authority", s.root.NotAfter)
}

// probeBroker learns when the broker's certificate expires. It makes a new TLS handshake, since an open connection never sees
// a renewed certificate. Each handshake is a line in the broker's log, so while expiry is far off it makes only one an hour.
func (i *Issuer) probeBroker(ctx context.Context) {
	login, err := i.o.Broker.Resolve()
	if err != nil || login.TLS == nil || time.Now().Before(i.nextProbe) {
		return
	}
	login.TLS.VerifyConnection = func(conn tls.ConnectionState) error {
		end := conn.PeerCertificates[0].NotAfter
		if i.setExpiry("broker", end); time.Until(end) > 100*24*time.Hour {
			i.nextProbe = time.Now().Add(time.Hour)
		}
		return nil
	}
	_ = login.ProbeTLS(ctx) // the bridge's own connection says why the broker cannot be reached
}
