package conditions

import "time"

func certificate(j *Judge, in Input) []finding {
	if in.CertificateExpiry.IsZero() {
		return nil
	}
	return []finding{{
		subject: "client certificate", reason: "RenewalDue", steady: true,
		level:  badIf(in.CertificateExpiry.Sub(in.Now) <= j.limits.CertificateLeft),
		detail: "valid until " + in.CertificateExpiry.UTC().Format(time.RFC3339),
	}}
}
