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
	// DeviceSeconds is the lifetime of its devices' certificates.
	DeviceSeconds int64             `json:"deviceSeconds"`
	Labels        map[string]string `json:"labels,omitempty"`
}

const tokenFormat = "token/%d/%t/%d"

// URIs returns the token as subject alternative names. The labels' revision is the time now.
func (t Token) URIs(fleet string, now time.Time) []*url.URL {
	return []*url.URL{
		{Scheme: scheme, Opaque: fmt.Sprintf(tokenFormat, t.Uses, t.AutoApprove, t.DeviceSeconds)},
		Labels{Fleet: fleet, Revision: now.UnixMilli(), Values: t.Labels}.URI(),
	}
}

// TokenOf returns the terms in a join file's certificate, without checking who signed it.
func TokenOf(cert *x509.Certificate) (t Token, ok bool) {
	labels, _ := LabelsOf(cert)
	for _, uri := range cert.URIs {
		if _, err := fmt.Sscanf(uri.String(), scheme+":"+tokenFormat, &t.Uses, &t.AutoApprove, &t.DeviceSeconds); err == nil {
			t.Labels = labels.Values
			return t, true
		}
	}
	return Token{}, false
}

// TokenID returns a token's short id: the last 6 bytes of its 15-byte serial number, in hexadecimal.
func TokenID(serial []byte) string { return fmt.Sprintf("%x", serial[max(0, len(serial)-6):]) }
