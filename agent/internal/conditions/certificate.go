package conditions

import "time"

var certificateExpiring = rule{
	conditionType: "CertificateExpiring",
	healthyReason: "CertificateValid",
	reasons: []reason{
		{"RenewalDue", "the client certificate has 30 days left, or has expired", "it has longer"},
	},
	find: findCertificate,
	// The agent does not start with a certificate that it cannot read, so no expiry means that no certificate is in use.
	excluded: func(string, Input) bool { return true },
}

func findCertificate(_ *Evaluator, in Input) []finding {
	if in.CertificateExpiry.IsZero() {
		return nil
	}
	f := finding{subject: "client certificate", reason: "RenewalDue", updatesDetail: true}
	if in.CertificateExpiry.Sub(in.Now) <= in.Thresholds.CertificateLeft {
		f.level, f.detail = bad, "valid until "+in.CertificateExpiry.UTC().Format(time.RFC3339)
	}
	return []finding{f}
}
