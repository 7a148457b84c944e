package conditions

import "time"

func certificate(e *Evaluator, in Input) []finding {
	if in.CertificateExpiry.IsZero() {
		return nil
	}
	return []finding{{
		subject: "client certificate", reason: "RenewalDue", steady: true,
		level:  badIf(in.CertificateExpiry.Sub(in.Now) <= in.Limits.CertificateLeft),
		detail: "valid until " + in.CertificateExpiry.UTC().Format(time.RFC3339),
	}}
}
