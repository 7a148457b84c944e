package enrolment

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The default lifetime of a device's certificate, and the shortest of any certificate.
const (
	DefaultLifetime = 3 * 365 * 24 * time.Hour
	MinLifetime     = time.Minute
)

// RenewalShare is the fraction of a certificate's lifetime that passes, at the least, before its device renews it.
const RenewalShare = 0.7

// IssuedURI returns the subject alternative name that says when a certificate was signed.
// NotBefore cannot, since it is 1970 for the sake of devices with no clock.
func IssuedURI(at time.Time) *url.URL {
	return &url.URL{Scheme: scheme, Opaque: fmt.Sprint("issued/", at.Unix())}
}

// IssuedAt returns when a device's certificate was signed.
func IssuedAt(cert *x509.Certificate) time.Time {
	for _, uri := range cert.URIs {
		digits, ours := strings.CutPrefix(uri.String(), scheme+":issued/")
		if seconds, err := strconv.ParseInt(digits, 10, 64); ours && err == nil {
			return time.Unix(seconds, 0)
		}
	}
	// In a certificate that the tool has signed, the labels' revision is the time of signing.
	if labels, ok := LabelsOf(cert); ok && labels.Revision < cert.NotAfter.UnixMilli() {
		return time.Unix(labels.Revision/1000, 0)
	}
	if cert.NotBefore.Unix() > 0 {
		return cert.NotBefore
	}
	return cert.NotAfter.Add(-DefaultLifetime)
}
