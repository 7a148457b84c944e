package enrolment

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"time"
)

// Token is the terms of a join file. They are signed into its certificates, so the bridge need not be told of a new one.
type Token struct {
	// Uses is how many keys it may admit.
	Uses        int  `json:"uses"`
	AutoApprove bool `json:"autoApprove,omitempty"`
	// DeviceSeconds is the life of its devices' certificates.
	DeviceSeconds int64             `json:"deviceSeconds"`
	Labels        map[string]string `json:"labels,omitempty"`
}

const tokenFormat = "token/%d/%t/%d"

// URIs returns the subject alternative names that say it. Its labels have the time as their revision.
func (t Token) URIs(fleet string, now time.Time) []*url.URL {
	return []*url.URL{
		{Scheme: scheme, Opaque: fmt.Sprintf(tokenFormat, t.Uses, t.AutoApprove, t.DeviceSeconds)},
		Labels{Fleet: fleet, Revision: now.UnixMilli(), Values: t.Labels}.URI(),
	}
}

// TokenOf returns what a join certificate says, without asking who signed it.
func TokenOf(cert *x509.Certificate) (t Token, ok bool) {
	labels, _ := Of(cert)
	for _, uri := range cert.URIs {
		if _, err := fmt.Sscanf(uri.String(), scheme+":"+tokenFormat, &t.Uses, &t.AutoApprove, &t.DeviceSeconds); err == nil {
			t.Labels = labels.Values
			return t, true
		}
	}
	return Token{}, false
}

// TokenID returns the short name of the token that has a serial number of 15 bytes.
func TokenID(serial []byte) string { return fmt.Sprintf("%x", serial[max(0, len(serial)-6):]) }
